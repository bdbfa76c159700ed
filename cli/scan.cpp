#include "scan/scan.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/radio_options.hpp"
#include "cli/recording_options.hpp"
#include "cli/scan_picture.hpp"
#include "cli/signal_table.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/sinks/annotator.hpp"
#include "io/sources/memory_source.hpp"
#include "scan/live_config.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

struct ScanOptions {
  std::string source;
  RecordingOptions reading;
  RadioOptions radio;
  ScanSettings settings;
  std::string plot;
  std::string config;
  bool annotate = false;
};

/// Prints each signal as it ends, and keeps them for the files.
class ScanOutput {
 public:
  explicit ScanOutput(const SourceInfo& source)
      : progress_(source), samples_left_(source.samples.value_or(kMaxIndex)) {}

  void on_signal(const Finding& finding) {
    progress_.hide();
    const bool is_table = isatty(STDOUT_FILENO) != 0;
    std::puts((is_table ? table_.headed(table_.row(finding.signal)) : to_json(finding.signal, count_)).c_str());
    flush_stdout();
    ++count_;
    chirps_ += finding.signal.class_name != "carrier" ? 1 : 0;
    if (findings_.size() < kMostKept) findings_.push_back(finding);
  }

  /// A signal's row comes only when it ends, so a long scan also tells of those that are still going.
  void on_progress(std::int64_t samples, const std::function<std::vector<Signal>()>& open) {
    constexpr std::size_t kMostTold = 5;
    samples_left_ -= samples;
    if (const auto now = Clock::now(); samples_left_ > 0 && now >= started_ + quiet_for_) {
      const std::vector<Signal> signals = open();
      for (const Signal& signal : std::span(signals).first(std::min(signals.size(), kMostTold))) {
        spdlog::info("{}", SignalTable::for_scan().row(signal));
      }
      quiet_for_ = (now - started_) * (signals.empty() ? 1 : 8);
    }
    progress_.add(samples);
  }

  void finish(const ScanReport& report, const ScanSettings& settings) {
    progress_.hide();
    spdlog::info("{}{} signal(s) in {} samples ({:.3f} s), scanned in {:.2f} s on {} thread(s)",
                 report.stopped ? "stopped: " : "", count_, report.samples,
                 report.samples / report.stream.sample_rate_hz,
                 std::chrono::duration<double>(Clock::now() - started_).count(), report.threads);
    if (chirps_ > 0 || (report.stopped && report.samples == 0)) return;
    spdlog::info("no chirps{}. {}", report.stopped ? " in that part" : "", describe_reach(report, settings));
  }

  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  [[nodiscard]] std::uint64_t left_out() const { return count_ - findings_.size(); }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t kMostKept = 50000;

  ProgressBar progress_;
  SignalTable table_ = SignalTable::for_scan();
  std::int64_t samples_left_;
  Clock::time_point started_ = Clock::now();
  Clock::duration quiet_for_ = std::chrono::seconds(1);
  std::uint64_t count_ = 0;
  std::uint64_t chirps_ = 0;
  std::vector<Finding> findings_;
};

/// Before the scan, so that none is wasted.
void check_output(const std::string& option, const std::string& path, const std::string& recording) {
  namespace fs = std::filesystem;
  if (path.empty()) return;
  std::error_code error;
  if (fs::equivalent(path, recording, error))
    throw InputError(option + " is the recording itself.\nGive another file.");
  const fs::path target = fs::exists(path, error) ? fs::path(path) : fs::absolute(path).parent_path();
  if (fs::is_directory(path, error) || access(target.c_str(), W_OK) != 0) {
    throw InputError(
        fmt::format("{} {} cannot be written.\nGive a file in a folder that exists and is yours.", option, path));
  }
}

void check_scan_options(const ScanOptions& options, const ReadOptions& read) {
  check_radio_options(options.source, options.radio);
  check_output("--plot", options.plot, options.source);
  check_output("--write-config", options.config, options.source);
  if (!options.plot.empty()) check_picture(options.plot);
  if (!names_a_radio(options.source)) return;
  if (!read.duration_s) throw InputError("a radio never ends.\nGive --duration, the seconds to listen for.");
  if (read.start_s != 0 || !read.member.empty() || options.annotate) {
    throw InputError("--start, --member and --annotate belong to recordings.\nDrop them.");
  }
}

/// A scan may be slower than the radio, so it starts once all the samples are in.
std::unique_ptr<Source> listen_to(Source& radio, double duration_s) {
  constexpr double kMostBytes = 2e9;
  constexpr std::size_t kBlockSamples = 1 << 16;
  const double bytes_per_s = radio.info().sample_rate_hz.value_or(0) * radio.info().sample_bytes();
  if (duration_s * bytes_per_s > kMostBytes) {
    throw InputError(
        fmt::format("--duration may be at most {:.0f} s for this radio, whose samples wait in memory.\nRecord a "
                    "longer stretch, and scan the file.",
                    std::floor(kMostBytes / bytes_per_s)));
  }
  std::deque<Block> blocks;
  for (Block block = radio.read(kBlockSamples); !block.samples.empty(); block = radio.read(kBlockSamples)) {
    const auto bytes = std::make_shared<const std::vector<std::byte>>(block.samples.begin(), block.samples.end());
    block.samples = *bytes;
    block.owner = bytes;
    blocks.push_back(std::move(block));
  }
  return std::make_unique<MemorySource>(radio.info(), std::move(blocks));
}

void write_config(const std::string& path, const Stream& stream, std::span<const Finding> findings) {
  if (findings.empty()) return spdlog::warn("{} is not written, as there is nothing to search for", path);
  std::ofstream file(path);
  if (!(file << live_config(stream, findings)).flush()) throw std::runtime_error(path + " could not be written");
  spdlog::info("wrote {}, for `dechirpd --config` or `dechirp search --config`", path);
}

void scan_and_write(const ScanOptions& options, const ScanSettings& settings, ReadOptions read, Source& source,
                    const StopSignal& stop) {
  check_scan(source.info(), settings);
  std::optional<Annotator> annotator;
  ScanOutput output(source.info());
  const ScanReport report = scan_source(
      source, settings,
      {.on_start =
           [&](const Stream& stream) {
             if (stream.format != source.info().format) {
               spdlog::info("{}; to read I and Q, give --format {}", kStereoNotice, source.info().format.name());
               read.claims.forced.format = stream.format;
             }
             if (options.annotate) annotator.emplace(options.source, read);
           },
       .on_signal = [&](const Finding& finding) { output.on_signal(finding); },
       .on_progress = [&](std::int64_t samples, const auto& open) { output.on_progress(samples, open); },
       .keep_going = [&] { return !stop.raised(); }});
  output.finish(report, settings);

  if (output.left_out() > 0 && (annotator || !options.plot.empty() || !options.config.empty())) {
    spdlog::warn("the last {} signals are too many for the files, and are left out of them", output.left_out());
  }
  std::vector<Signal> signals;
  for (const Finding& finding : output.findings()) signals.push_back(finding.signal);
  if (!options.config.empty()) write_config(options.config, report.stream, output.findings());
  if (annotator) spdlog::info("annotated {}", annotator->write(signals));
  if (!options.plot.empty()) draw_scan(options.plot, std::filesystem::path(options.source).filename(), report, signals);
}

int run_scan(const ScanOptions& options) {
  ReadOptions read = options.reading.checked();
  check_scan_options(options, read);
  ScanSettings settings = options.settings;
  settings.draws_waterfall = !options.plot.empty();
  // A driver's threads must inherit the StopSignal's mask, whereas a wait for a pipe's first bytes should not.
  if (names_a_radio(options.source)) {
    const StopSignal stop;
    const auto heard =
        listen_to(*open_named_radio(options.source, options.radio, read, stop), read.duration_s.value_or(0));
    scan_and_write(options, settings, read, *heard, stop);
  } else {
    const auto recording = open_recording(options.source, read);
    settings.may_be_stereo = may_be_stereo(recording->layout().kind, read.claims);
    scan_and_write(options, settings, read, *recording, StopSignal());
  }
  return kExitDone;
}

}  // namespace

void add_scan(Command& program) {
  Command command = program.subcommand("scan", "Find the chirps and carriers in a recording, with no configuration");
  ScanOptions& options = command.runs(run_scan);
  command.required("recording", options.source, std::string(kRecordingHelp) + "; or soapy:driver=NAME");
  add_stream_options(command, options.reading);
  add_stretch_options(command, options.reading);
  command.option("--effort", options.settings.effort, "From 0.1 to 16; more takes longer, and finds fainter chirps");
  command.option("--threads", options.settings.threads, "How many to use; 0 means all cores");
  command.option("--plot", options.plot, "Draw a waterfall with the signals marked: a .png, .svg or .pdf file");
  command.flag("--annotate", options.annotate, "Mark the signals in the recording's SigMF metadata");
  command.option("--write-config", options.config, "Write the configuration of a live search for what was found");
  add_radio_options(command, options.radio);
}

}  // namespace dechirp
