#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/recording_options.hpp"
#include "config/stream_text.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/utc.hpp"
#include "pipeline/diagnosis/sample_check.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kFirstValuesShown = 4;
constexpr std::size_t kBreaksShown = 20;

struct InfoOptions {
  std::string path;
  RecordingOptions recording;
};

void print_fact(std::string_view name, std::string_view value) { fmt::print("{:<16}  {}\n", name, value); }

/// Follows a recording's runs of samples, and keeps its first gaps, restarts and retunes.
class RecordingSurvey {
 public:
  void add(const FileRecording::Run& run) {
    const Segment& start = run.start;
    if (samples_ > 0) {
      if (start.index > end_) {
        missing_ += start.index - end_;
        note("gap", fmt::format("{} samples from index {}", start.index - end_, end_));
      }
      if (start.index < end_) note("restart", fmt::format("from index {} back to {}", end_, start.index));
      if (start.center_frequency_hz != center_hz_) {
        note("retune", fmt::format("to {} Hz at index {}", start.center_frequency_hz.value_or(0), start.index));
      }
    }
    samples_ += run.samples;
    end_ = start.index + run.samples;
    center_hz_ = start.center_frequency_hz;
  }

  void print(std::optional<double> rate_hz) const {
    print_fact("samples", fmt::to_string(samples_));
    if (missing_ > 0) print_fact("missing", fmt::format("{} samples", missing_));
    if (rate_hz) print_fact("duration", fmt::format("{:.9g} s", (samples_ + missing_) / *rate_hz));
    for (const auto& [kind, text] : breaks_) print_fact(kind, text);
    if (unlisted_ > 0) print_fact("and", fmt::format("{} more gaps, restarts or retunes", unlisted_));
  }

 private:
  void note(const char* kind, std::string text) {
    if (breaks_.size() < kBreaksShown) {
      breaks_.emplace_back(kind, std::move(text));
    } else {
      ++unlisted_;
    }
  }

  std::int64_t samples_ = 0;
  std::int64_t missing_ = 0;
  std::int64_t end_ = 0;
  std::optional<double> center_hz_;
  std::vector<std::pair<const char*, std::string>> breaks_;
  std::size_t unlisted_ = 0;
};

/// In the order stored: each channel of the first sample, then of the second.
std::string first_values(const Block& block, const SourceInfo& info) {
  const SampleFormat format = info.format;
  std::vector<Iq> values(std::min(block.samples.size() / format.bytes(), kFirstValuesShown));
  unpack(format, block.samples, values);
  std::vector<std::string> texts;
  texts.reserve(values.size());
  // An unsigned power counts from 0.
  const float zero = info.spectra && !format.is_complex && format.component == Component::u8 ? kU8Zero : 0;
  for (const Iq value : values) {
    texts.push_back(format.is_complex ? fmt::format("{:g}{:+g}j", value.real(), value.imag())
                                      : fmt::format("{:g}", value.real() + zero));
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

/// Reads the first seconds, through the check that a search would make of them.
std::optional<Diagnosis> examine_start(FileRecording& recording, Block block, RecordingSurvey& survey) {
  constexpr std::size_t kMostBytes = 64U << 20U;
  constexpr std::size_t kSamplesAtOnce = 65536;
  constexpr double kMostSeconds = 3;
  // Where none is stated, it only spaces the excerpts.
  constexpr double kLikelyRateHz = 1e6;
  const SourceInfo& info = recording.info();
  if (info.spectra) {
    survey.add({{block.index.value_or(0), block.time_ns, block.center_frequency_hz}, info.samples_in(block)});
    return std::nullopt;
  }
  const Stream stream{
      .format = info.format, .sample_rate_hz = info.sample_rate_hz.value_or(kLikelyRateHz), .channels = info.channels};
  SampleCheck check(stream);
  double left =
      std::min(kMostSeconds * stream.sample_rate_hz * static_cast<double>(info.sample_bytes()), double{kMostBytes});
  for (; !block.samples.empty(); block = recording.read(kSamplesAtOnce)) {
    survey.add({{block.index.value_or(0), block.time_ns, block.center_frequency_hz}, info.samples_in(block)});
    check.add(block.samples);
    left -= static_cast<double>(block.samples.size());
    if (left <= 0) break;
  }
  check.end();
  return check.verdict();
}

void print_spectra(const FrequencyChannels& channels) {
  print_fact("spectra", config::spectra_text(channels));
  print_fact("bandwidth", fmt::format("{:.12g} Hz", channels.count * std::abs(channels.step_hz)));
}

void print_observation(const Observation& observation) {
  if (!observation.source.empty()) print_fact("source", observation.source);
  if (!observation.telescope.empty()) print_fact("telescope", observation.telescope);
  if (observation.ra_deg) print_fact("right ascension", fmt::format("{:.6f} deg", *observation.ra_deg));
  if (observation.dec_deg) print_fact("declination", fmt::format("{:.6f} deg", *observation.dec_deg));
  if (observation.dm) print_fact("DM", fmt::format("{:.9g}", *observation.dm));
}

int run_info(const InfoOptions& options) {
  const auto recording = open_recording(options.path, options.recording.checked());
  const SourceInfo& info = recording->info();
  const FileLayout& file = recording->layout();
  const Block first = recording->read(kFirstValuesShown);
  const std::string values = first_values(first, info);
  RecordingSurvey survey;
  const std::optional<Diagnosis> fault = examine_start(*recording, first, survey);
  for (auto run = recording->skip(); run.samples > 0; run = recording->skip()) survey.add(run);

  constexpr const char* kUnstated = "not stated";
  const auto hertz = [](std::optional<double> hz) { return hz ? fmt::format("{} Hz", *hz) : kUnstated; };
  print_fact("file", printable(file.name));
  print_fact("kind", file.kind);
  print_fact("format", info.format.name());
  if (!file.type.is_wire_type()) print_fact("converted from", (file.is_complex ? "c" : "r") + file.type.name());
  print_fact("channels", fmt::to_string(info.channels));
  print_fact("sample rate", hertz(info.sample_rate_hz));
  print_fact("centre frequency", hertz(info.center_frequency_hz));
  if (info.spectra) print_spectra(*info.spectra);
  if (!info.spectra || info.format.is_complex)
    print_fact("sideband", info.lower_sideband ? (*info.lower_sideband ? "lower" : "upper") : kUnstated);
  print_fact("start time", first.time_ns ? iso_timestamp(*first.time_ns) : kUnstated);
  print_fact("first index", fmt::to_string(first.index.value_or(0)));
  print_fact("first values", values);
  survey.print(info.sample_rate_hz);
  print_observation(info.observation.value_or(Observation{}));
  for (const auto& [name, value] : file.notes) print_fact(name, value);
  if (info.spectra && info.sample_rate_hz) {
    print_fact("for a service", "[input]");
    for (const std::string& line : config::input_lines(info.stream())) print_fact("", line);
  }
  flush_stdout();
  if (fault) spdlog::warn("{}", fault->message);
  return kExitDone;
}

}  // namespace

void add_info(Command& program) {
  Command command = program.subcommand("info", "Say what is understood of a recording");
  InfoOptions& options = command.runs(run_info);
  command.required("recording", options.path, kRecordingHelp);
  add_stream_options(command, options.recording);
  add_stretch_options(command, options.recording);
}

}  // namespace dechirp
