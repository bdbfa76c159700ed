#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/recording_options.hpp"
#include "cli/signal_table.hpp"
#include "cli/storage.hpp"
#include "dechirp/error.hpp"
#include "dumps/dumper.hpp"
#include "io/sinks/annotator.hpp"
#include "library/offline.hpp"
#include "pipeline/planning/dump_window.hpp"
#include "program/trace_file.hpp"
#include "program/workers.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

struct SearchOptions {
  ConfigOptions config;
  std::string recording;
  RecordingOptions reading;
  StorageOptions storage;
  std::string trace;
  std::string dump_folder;
  bool signals = false;
  bool annotate = false;
};

/// Bounds the memory for `--annotate`. No viewer copes with more.
constexpr std::size_t kMaxAnnotatedSignals = 100'000;

/// Prints detections or signals, logs events, and offers everything to the storage and the dumper.
class SearchOutput final : public ResultSink {
 public:
  SearchOutput(const SearchOptions& options, ProgressBar& progress, Storage& storage)
      : options_(options), progress_(progress), storage_(storage) {}

  void on_detection(const Detection& detection) override {
    if (!options_.signals) print(to_json(detection, next_seq_[detection.search]++));
    ++count_;
    storage_.on_detection(detection);
    if (dumper_ != nullptr) dumper_->on_detection(detection);
  }
  void on_signal(const Signal& signal) override {
    if (dumper_ != nullptr) dumper_->on_signal(signal);
    if (signal.open) return;
    if (options_.annotate && annotated_.size() < kMaxAnnotatedSignals) annotated_.push_back(signal);
    ++signals_;
    if (!options_.signals) return;
    if (is_terminal_ && signals_ == 1) print(signal_heading(true));
    print(is_terminal_ ? signal_row(signal, true) : to_json(signal, next_seq_[signal.search]++));
    storage_.on_signal(signal);
  }
  void on_power(const PowerArray& array) override { storage_.on_power(array); }
  void on_spectrum(const PowerArray& array) override { storage_.on_spectrum(array); }
  void on_profile(const Profile& profile) override { storage_.on_profile(profile); }
  void on_event(const Event& event) override {
    log_search_event(event);
    failed_dumps_ += event.kind == Event::Kind::dump_failed;
    storage_.on_event(event);
  }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t signals() const { return signals_; }
  [[nodiscard]] const std::vector<Signal>& annotated() const { return annotated_; }
  [[nodiscard]] std::uint64_t failed_dumps() const { return failed_dumps_; }
  /// Null is none. It must outlast the last detection.
  void dump_with(Dumper* dumper) { dumper_ = dumper; }

 private:
  void print(const std::string& line) {
    progress_.hide();
    std::puts(line.c_str());
  }

  const SearchOptions& options_;
  bool is_terminal_ = isatty(STDOUT_FILENO) != 0;
  ProgressBar& progress_;
  Storage& storage_;
  std::map<std::string, std::uint64_t> next_seq_;
  std::uint64_t count_ = 0;
  std::uint64_t signals_ = 0;
  std::vector<Signal> annotated_;
  std::uint64_t failed_dumps_ = 0;
  Dumper* dumper_ = nullptr;
};

/// `--format` and its kin are short for `--set input.format` and so on.
ConfigOptions with_stream(ConfigOptions config, const StreamFacts& stream) {
  const auto set = [&](const char* key, const auto& value) {
    if (value) config.overrides.push_back(fmt::format("input.{}={}", key, *value));
  };
  if (stream.format) set("format", std::optional(stream.format->name()));
  set("sample_rate_hz", stream.sample_rate_hz);
  set("center_frequency_hz", stream.center_frequency_hz);
  set("channels", stream.channels);
  return config;
}

/// The configuration's folder belongs to a service, whose quota a search must neither fill nor enforce.
void direct_dumps(const std::string& folder, Settings& settings) {
  namespace fs = std::filesystem;
  if (folder.empty()) {
    if (settings.dump) spdlog::warn("nothing is dumped: [dump] is the service's, and a search needs --dump FOLDER");
    settings.dump.reset();
    return;
  }
  const auto resolved = [](const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)) / ""; };
  if (settings.dump && resolved(settings.dump->folder) == resolved(folder)) {
    throw InputError(fmt::format("--dump is {}, which is dump.folder and so the service's.\nGive another.", folder));
  }
  DumpSettings dump = settings.dump.value_or(DumpSettings{});
  dump.folder = fs::absolute(folder).lexically_normal();
  dump.when_full = DumpSettings::WhenFull::refuse;
  settings.dump = dump;
  plan_dumps(settings);
}

std::optional<Annotator> annotator_for(const SearchOptions& options, ReadOptions read, const OfflineSearch& search) {
  if (!options.annotate) return std::nullopt;
  read.claims = search.claims;
  return Annotator(options.recording, read);
}

void report_signals(const SearchOptions& options, const SearchOutput& sink, const std::optional<Annotator>& annotator) {
  if (options.signals) spdlog::info("they are {} signal(s)", sink.signals());
  if (!annotator) return;
  const std::size_t annotated = sink.annotated().size();
  spdlog::info("annotated {} signal(s) in {}", annotated, annotator->write(sink.annotated()));
  if (annotated < sink.signals())
    spdlog::warn("the last {} are left out; raise the threshold", sink.signals() - annotated);
}

int run_search(const SearchOptions& options) {
  const ReadOptions read = options.reading.checked();
  OfflineSearch search(with_stream(options.config, read.claims.forced), options.recording, read);
  direct_dumps(options.dump_folder, search.settings);
  const std::optional<Annotator> annotator = annotator_for(options, read, search);
  ProgressBar progress(search.recording->info());
  Storage storage(options.storage);
  storage.note_recording(options.recording, read, search);
  SearchOutput sink(options, progress, storage);
  TraceFile trace(options.trace);
  Engine engine = search.start(sink, {.trace = trace.trace(), .workers = &program_workers()});
  storage.ask_for_arrays(search.settings, engine);
  storage.describe(engine.status());
  std::unique_ptr<Dumper> dumper = start_offline_dumper(search.settings, engine, sink);
  sink.dump_with(dumper.get());
  if (dumper) search.keep_going = [&dumper] { dumper->poll(); };
  const auto start = Engine::Clock::now();
  try {
    search.finish(engine, [&](std::int64_t samples) {
      flush_stdout();
      progress.add(samples);
    });
  } catch (const InputError&) {
    // The pulses before a recording's damage still get their cut-outs.
    storage.finish();
    throw;
  }
  flush_stdout();
  dumper.reset();
  const std::chrono::duration<double> elapsed = Engine::Clock::now() - start;
  progress.hide();
  storage.finish();

  const Status status = engine.status();
  spdlog::info("{} detection(s) in {} samples ({:.3f} s), searched in {:.3f} s on {} ({})", sink.count(),
               status.samples_processed, status.samples_processed / search.settings.input.sample_rate_hz,
               elapsed.count(), status.backend, status.device);
  report_signals(options, sink, annotator);
  if (status.compare && status.compare->frames > 0) {
    spdlog::info("{} frame(s) rerun on the CPU: largest error {:.2g}, speed ratio {:.3g}", status.compare->frames,
                 status.compare->max_error, status.compare->speed_ratio);
  }
  trace.write();
  if (sink.failed_dumps() > 0)
    throw std::runtime_error(fmt::format("{} dump(s) were not written", sink.failed_dumps()));
  return kExitDone;
}

}  // namespace

void add_search(Command& program) {
  Command command = program.subcommand("search", "Search a recording, and print one JSON detection a line");
  SearchOptions& options = command.runs(run_search);
  add_config_options(command, options.config);
  command.option("--stream", options.config.stream, "Which [[stream]] of the configuration, if it has several");
  add_trace_option(command, options.trace);
  add_stream_options(command, options.reading);
  add_stretch_options(command, options.reading);
  add_storage_options(command, options.storage);
  command.flag("--signals", options.signals,
               "Print one row for each signal in place of detections, and store them too");
  command.flag("--annotate", options.annotate, "Mark the signals in the recording's SigMF metadata");
  command.option("--dump", options.dump_folder, "Write the samples around each detection to this folder");
  command.required("recording", options.recording, kRecordingHelp);
}

}  // namespace dechirp
