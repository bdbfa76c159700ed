#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>

#include "cli/commands.hpp"
#include "cli/trace_file.hpp"
#include "config/configuration.hpp"
#include "formats/recording.hpp"
#include "formats/replica_files.hpp"
#include "net/results.hpp"
#include "pipeline/pipeline.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

struct SearchOptions {
  ConfigOptions config;
  std::string recording;
  std::string trace;
};

class JsonLines final : public ResultSink {
 public:
  void on_detection(const Detection& detection) override {
    std::puts(to_json(detection, next_seq_[detection.search]++).c_str());
    ++count_;
  }
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  std::map<std::string, std::uint64_t> next_seq_;
  std::uint64_t count_ = 0;
};

/// A hundredth of a second keeps a live pipe current, and the cap keeps a read in cache.
std::size_t samples_per_read(const InputSettings& input) {
  return static_cast<std::size_t>(std::clamp(input.sample_rate_hz * std::min(0.01, input.buffer_s / 4), 1.0, 65536.0));
}

int run_search(const SearchOptions& options) {
  const Configuration configuration = Configuration::load(options.config.file, options.config.overrides);
  const auto recording = open_recording(options.recording, configuration.claims());
  Settings settings = configuration.settings(recording->info().facts());
  if (settings.searches.empty()) throw InputError(options.config.file + ": there is no [[search]].\nAdd one.");
  settings.input.on_overload = InputSettings::Overload::wait;
  load_replica_files(settings);

  JsonLines sink;
  TraceFile trace(options.trace);
  Pipeline pipeline(settings, sink, trace.trace());
  const auto start = Pipeline::Clock::now();
  const std::size_t count = samples_per_read(settings.input);
  for (auto samples = recording->read(count); !samples.empty(); samples = recording->read(count)) {
    pipeline.push({.samples = samples});
    pipeline.advance({});
    flush_stdout();
  }
  pipeline.finish();
  flush_stdout();

  const Status status = pipeline.status();
  const std::chrono::duration<double> elapsed = Pipeline::Clock::now() - start;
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
  command.required("recording", options.recording, "A WAV file, a file of bare samples, or - for standard input");
}

}  // namespace dechirp
