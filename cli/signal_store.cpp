#include "cli/signal_store.hpp"

#include "io/sinks/detection_rows.hpp"
#include "io/sinks/signal_rows.hpp"

namespace dechirp {
namespace {

/// Only the ends that a recorder missed can add up to this many.
constexpr std::size_t kMaxOpenRows = 65'536;

}  // namespace

SignalStore::SignalStore(const Shelf& shelf, bool as_json, bool as_csv)
    : as_json_(as_json),
      as_csv_(as_csv),
      json_lines_(shelf, "signals", ".jsonl"),
      csv_(shelf, "signals", ".csv", signal_csv_heading()) {}

void SignalStore::add(const Signal& signal, std::string_view object) {
  if (as_json_) json_lines_.write(json_row(object), signal.end_s());
  if (!as_csv_) return;
  if (!signal.open) {
    open_.erase({signal.search, signal.id});
    return csv_.write(signal_csv_row(signal), signal.end_s());
  }
  open_[{signal.search, signal.id}] = signal_csv_row(signal);
  if (open_.size() > kMaxOpenRows) give_up_open();
}

void SignalStore::give_up_open() {
  for (const auto& [key, row] : std::exchange(open_, {})) csv_.write(row);
}

void SignalStore::close() {
  give_up_open();
  json_lines_.close();
  csv_.close();
}

}  // namespace dechirp
