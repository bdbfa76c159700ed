#include "cli/search_output.hpp"

#include <unistd.h>

#include <cstdio>

#include "cli/progress_bar.hpp"
#include "cli/storage.hpp"
#include "dumps/dumper.hpp"
#include "library/offline.hpp"
#include "signal/json.hpp"

namespace dechirp {

SearchOutput::SearchOutput(const Options& options, ProgressBar& progress, Storage& storage)
    : options_(options), is_terminal_(isatty(STDOUT_FILENO) != 0), progress_(progress), storage_(storage) {}

void SearchOutput::print(const std::string& line) {
  progress_.hide();
  std::puts(line.c_str());
}

void SearchOutput::on_detection(const Detection& detection) {
  if (!options_.signals) print(to_json(detection, next_seq_[detection.search]++));
  ++count_;
  storage_.on_detection(detection);
  if (dumper_ != nullptr) dumper_->on_detection(detection);
}

void SearchOutput::on_signal(const Signal& signal) {
  // Bounds the memory for `--annotate`. No viewer copes with more.
  constexpr std::size_t kMaxAnnotatedSignals = 100'000;
  if (dumper_ != nullptr) dumper_->on_signal(signal);
  if (signal.open) return;
  if (options_.annotate && annotated_.size() < kMaxAnnotatedSignals) annotated_.push_back(signal);
  ++signals_;
  if (!options_.signals) return;
  print(is_terminal_ ? table_.headed(table_.row(signal)) : to_json(signal, next_seq_[signal.search]++));
  storage_.on_signal(signal);
}

void SearchOutput::on_power(const PowerArray& array) { storage_.on_power(array); }

void SearchOutput::on_spectrum(const PowerArray& array) { storage_.on_spectrum(array); }

void SearchOutput::on_profile(const Profile& profile) { storage_.on_profile(profile); }

void SearchOutput::on_event(const Event& event) {
  log_search_event(event);
  failed_dumps_ += event.kind == Event::Kind::dump_failed;
  storage_.on_event(event);
}

}  // namespace dechirp
