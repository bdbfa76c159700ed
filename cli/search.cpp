#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <utility>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/recording_options.hpp"
#include "cli/storage.hpp"
#include "config/configuration.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/waveforms.hpp"
#include "pipeline/engine.hpp"
#include "pipeline/planning/plan.hpp"
#include "program/trace_file.hpp"
#include "program/workers.hpp"
#include "searches/kinds.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

struct SearchOptions {
  ConfigOptions config;
  std::string recording;
  RecordingOptions stretch;
  StorageOptions storage;
  std::string trace;
};

void log_search_event(const Event& event) {
  if (event.kind == Event::Kind::gap) {
    spdlog::warn("gap: {} samples are missing from index {}", event.samples.value_or(0), event.index);
  } else if (event.kind == Event::Kind::epoch) {
    if (event.epoch == 0) return;
    spdlog::info("epoch {} starts at index {}, at {} Hz", event.epoch, event.index,
                 event.center_frequency_hz.value_or(0));
  } else {
    spdlog::log(event.kind == Event::Kind::recovery ? spdlog::level::info : spdlog::level::warn, "{} at index {}: {}",
                name(event.kind), event.index, event.detail);
  }
}

/// Prints detections, logs events, and offers everything to the storage.
class SearchOutput final : public ResultSink {
 public:
  SearchOutput(ProgressBar& progress, Storage& storage) : progress_(progress), storage_(storage) {}

  void on_detection(const Detection& detection) override {
    progress_.hide();
    std::puts(to_json(detection, next_seq_[detection.search]++).c_str());
    ++count_;
    storage_.on_detection(detection);
  }
  void on_power(const PowerArray& array) override { storage_.on_power(array); }
  void on_spectrum(const PowerArray& array) override { storage_.on_spectrum(array); }
  void on_event(const Event& event) override {
    log_search_event(event);
    storage_.on_event(event);
  }
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  ProgressBar& progress_;
  Storage& storage_;
  std::map<std::string, std::uint64_t> next_seq_;
  std::uint64_t count_ = 0;
};

/// A hundredth of a second keeps a live pipe current, and the cap keeps a read in cache.
std::size_t samples_per_read(const InputSettings& input) {
  return static_cast<std::size_t>(std::clamp(input.sample_rate_hz * std::min(0.01, input.buffer_s / 4), 1.0, 65536.0));
}

/// As with its other facts, a recording's sideband outranks the configuration's, but not `--set`.
void heed_sideband(const SourceInfo& recording, Settings& settings) {
  using Sideband = InputSettings::Sideband;
  const auto sets_sideband = [](const std::string& assignment) { return assignment.starts_with("input.sideband"); };
  if (!recording.lower_sideband || std::ranges::any_of(settings.overrides, sets_sideband)) return;
  const Sideband recorded = *recording.lower_sideband ? Sideband::lower : Sideband::upper;
  if (std::exchange(settings.input.sideband, recorded) != recorded) {
    spdlog::info("using the recording's sideband, {}", *recording.lower_sideband ? "lower" : "upper");
  }
}

/// Why the searches are impossible at this centre frequency; empty if they are not.
std::string refusal_at(Settings settings, double center_hz) {
  settings.input.center_frequency_hz = center_hz;
  try {
    plan_searches(settings);
  } catch (const InputError& error) {
    return error.what();
  }
  return {};
}

/// A refusal that the recording's centre frequency brought about says so, since no edit of [input] would mend it.
Engine start_search(const Settings& settings, const StreamClaims& claims, ResultSink& sink, TraceFile& trace) {
  try {
    return {settings, sink, {.trace = trace.trace(), .workers = &program_workers()}};
  } catch (const InputError&) {
    const double recorded_hz = settings.input.center_frequency_hz;
    const double configured_hz = claims.assumed.center_frequency_hz.value_or(0);
    if (claims.forced.center_frequency_hz || recorded_hz == configured_hz) throw;
    const std::string refusal = refusal_at(settings, recorded_hz);
    if (refusal.empty() || refusal == refusal_at(settings, configured_hz)) throw;
    throw InputError(
        fmt::format("{}\nThe centre frequency, {} Hz, came from the recording's name or header, which outranks the "
                    "configuration.\nTo use the configuration's, add --set input.center_frequency_hz={}.",
                    refusal, recorded_hz, configured_hz));
  }
}

/// What was read before a recording fails, or is retuned out of the searches' reach, is still searched to its end.
void search_to_the_end(Source& recording, std::size_t count, Engine& pipeline, ProgressBar& progress) {
  try {
    for (Block block = recording.read(count); !block.samples.empty(); block = recording.read(count)) {
      pipeline.make_room();
      pipeline.push(block);
      pipeline.advance({});
      flush_stdout();
      progress.add(recording.info().samples_in(block));
    }
  } catch (const InputError&) {
    pipeline.finish();
    throw;
  }
  pipeline.finish();
  flush_stdout();
}

int run_search(const SearchOptions& options) {
  const Configuration configuration = Configuration::load(options.config.file, options.config.overrides);
  ReadOptions read = options.stretch.checked();
  read.claims = configuration.claims();
  const auto recording = open_recording(options.recording, read);
  Settings settings = configuration.settings(search_kinds(), recording->info().facts());
  if (settings.searches.empty()) throw InputError(options.config.file + ": there is no [[search]].\nAdd one.");
  settings.input.on_overload = InputSettings::Overload::wait;
  heed_sideband(recording->info(), settings);
  load_waveforms(settings);

  ProgressBar progress(recording->info());
  Storage storage(options.storage);
  SearchOutput sink(progress, storage);
  TraceFile trace(options.trace);
  Engine pipeline = start_search(settings, read.claims, sink, trace);
  storage.ask_for_arrays(settings, pipeline);
  const auto start = Engine::Clock::now();
  search_to_the_end(*recording, samples_per_read(settings.input), pipeline, progress);
  storage.finish();

  const Status status = pipeline.status();
  const std::chrono::duration<double> elapsed = Engine::Clock::now() - start;
  spdlog::info("{} detection(s) in {} samples ({:.3f} s), searched in {:.3f} s on {} ({})", sink.count(),
               status.samples_processed, status.samples_processed / settings.input.sample_rate_hz, elapsed.count(),
               status.backend, status.device);
  for (const SearchStatus& search : status.searches) {
    if (search.peaks_overflowed > 0) {
      spdlog::warn(
          "search \"{}\": {} of the weakest peaks did not fit their lists; raise the threshold or narrow the band",
          search.name, search.peaks_overflowed);
    }
    if (search.detections_capped > 0) {
      spdlog::warn("search \"{}\": max_detections_per_s withheld {} more", search.name, search.detections_capped);
    }
  }
  if (status.compare && status.compare->frames > 0) {
    spdlog::info("{} frame(s) rerun on the CPU: largest error {:.2g}, speed ratio {:.3g}", status.compare->frames,
                 status.compare->max_error, status.compare->speed_ratio);
  }
  trace.write();
  return kExitDone;
}

}  // namespace

void add_search(Command& program) {
  Command command = program.subcommand("search", "Search a recording, and print one JSON detection a line");
  SearchOptions& options = command.runs(run_search);
  add_config_options(command, options.config);
  add_trace_option(command, options.trace);
  add_stretch_options(command, options.stretch);
  add_storage_options(command, options.storage);
  command.required("recording", options.recording, kRecordingHelp);
}

}  // namespace dechirp
