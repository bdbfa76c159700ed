#include <spdlog/spdlog.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <stdexcept>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/recording_options.hpp"
#include "cli/search_output.hpp"
#include "cli/search_shard.hpp"
#include "cli/storage.hpp"
#include "dechirp/error.hpp"
#include "dumps/dumper.hpp"
#include "io/sinks/annotator.hpp"
#include "library/offline.hpp"
#include "pipeline/planning/dump_window.hpp"
#include "program/trace_file.hpp"
#include "program/workers.hpp"

namespace dechirp {
namespace {

struct SearchOptions {
  ConfigOptions config;
  std::string recording;
  RecordingOptions reading;
  StorageOptions storage;
  ShardOptions shard;
  std::string trace;
  std::string dump_folder;
  bool signals = false;
  bool annotate = false;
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
  const ConfigOptions config = with_stream(options.config, read.claims.forced);
  if (options.shard.is_given()) {
    if (!options.dump_folder.empty() || options.annotate)
      throw InputError("a shard cannot dump or annotate.\nLeave --dump and --annotate out, or --shard.");
    const ShardOrder order{.config = config,
                           .recording = options.recording,
                           .read = read,
                           .shard = parse_shard(options.shard.share, options.shard.by),
                           .signals = options.signals,
                           .packets = options.reading.packets};
    return search_shard(order, options.shard, options.storage, options.trace);
  }
  OfflineSearch search(config, options.recording, read);
  direct_dumps(options.dump_folder, search.settings);
  const std::optional<Annotator> annotator = annotator_for(options, read, search);
  ProgressBar progress(search.recording->info());
  Storage storage(options.storage);
  storage.note_recording(options.recording, read, search);
  SearchOutput sink({options.signals, options.annotate}, progress, storage);
  TraceFile trace(options.trace);
  Engine engine = search.start(sink, {.trace = trace.trace(), .workers = &program_workers()});
  storage.ask_for_arrays(search.settings, engine);
  storage.describe(engine.status());
  std::unique_ptr<Dumper> dumper = start_offline_dumper(search.settings, engine, *search.results);
  sink.dump_with(dumper.get());
  if (dumper) search.keep_going = [&dumper] { dumper->poll(); };
  const auto start = Engine::Clock::now();
  std::chrono::duration<double> elapsed{};
  storage.finish_after([&] {
    search.finish(engine, [&](std::int64_t samples) {
      flush_stdout();
      progress.add(samples);
    });
    flush_stdout();
    dumper.reset();
    elapsed = Engine::Clock::now() - start;
    progress.hide();
  });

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
  add_shard_options(command, options.shard);
  add_storage_options(command, options.storage);
  command.flag("--signals", options.signals,
               "Print one row for each signal in place of detections, and store them too");
  command.flag("--annotate", options.annotate, "Mark the signals in the recording's SigMF metadata");
  command.option("--dump", options.dump_folder, "Write the samples around each detection to this folder");
  command.required("recording", options.recording, kRecordingHelp);
}

}  // namespace dechirp
