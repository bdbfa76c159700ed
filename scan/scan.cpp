#include "scan/scan.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <chrono>
#include <deque>
#include <future>
#include <limits>
#include <numbers>

#include "dechirp/error.hpp"
#include "kernels/simd/simd.hpp"
#include "pipeline/diagnosis/excerpt_faults.hpp"
#include "scan/cutter.hpp"
#include "scan/linker.hpp"

namespace dechirp {
namespace scan {
namespace {

constexpr double kLeastEffort = 0.1;
constexpr double kMostEffort = 16;
constexpr std::size_t kMostBlocksAtOnce = 8;

ScanAxes axes_of(const Stream& stream, const Epoch& epoch) {
  if (stream.format.is_complex) return {1, stream.sample_rate_hz, epoch.center_frequency_hz, epoch.first_index};
  const double offset_hz = (stream.is_lower_sideband() ? -0.25 : 0.25) * stream.sample_rate_hz;
  return {2, stream.sample_rate_hz / 2, epoch.center_frequency_hz + offset_hz, epoch.first_index};
}

Finding finding_of(const Outline& outline, const ScanAxes& axes, const Epoch& epoch) {
  constexpr std::array kNames{"sweeps", "chirp", "carrier"};
  const double rate_hz = axes.sample_rate_hz;
  const auto time_s = [&](double time) {
    return (time + static_cast<double>(axes.first_index) / axes.decimation) / rate_hz;
  };
  const double start = std::max(outline.start, 0.0);
  // Complex samples may wrap around the band's edges, but real ones cannot.
  const double edge = axes.decimation > 1 ? 0.5 : 1;
  const Band band{std::max(outline.band.low, -edge), std::min(outline.band.high, edge)};
  Signal signal{.search = "scan",
                .class_name = kNames.at(static_cast<std::size_t>(outline.shape)),
                .epoch = epoch.number,
                .index = axes.first_index + std::llround(start * axes.decimation),
                .samples = std::llround((outline.end - start) * axes.decimation),
                .start_s = time_s(start),
                .duration_s = (outline.end - start) / rate_hz,
                .frequency_hz = axes.middle_hz + band.middle() * rate_hz,
                .bandwidth_hz = std::max(band.width(), 1 / outline.best.length()) * rate_hz,
                .rate_hz_per_s = outline.rate * rate_hz * rate_hz,
                .snr_db = 10 * std::log10(outline.best.snr),
                .sigma = outline.best.snr - 1,
                .log10_p = -outline.best.snr / std::numbers::ln10,
                .detections = outline.detections};
  if (epoch.time_ns) signal.time_ns = *epoch.time_ns + std::llround(1e9 * start / rate_hz);
  if (outline.period > 0) signal.period_s = outline.period / rate_hz;
  if (outline.shape == Outline::Shape::sweeps) signal.count = outline.count;
  for (const auto& [time, frequency] : outline.points) {
    signal.track.push_back({time_s(time), axes.middle_hz + frequency * rate_hz});
  }
  return {std::move(signal), outline.best.length() / rate_hz, outline.rates.first * rate_hz * rate_hz,
          outline.rates.second * rate_hz * rate_hz};
}

struct BlockResult {
  std::vector<Track> tracks;
  /// Of the first input, for the waterfall.
  Samples own_samples;
};

/// Scans blocks on threads of their own, and links what they find in order.
class Scanner {
 public:
  Scanner(const ScanSettings& settings, const ScanListener& listener, ScanReport& report)
      : listener_(listener),
        report_(report),
        ladder_(make_ladder(settings.effort)),
        blocks_at_once_(std::min<std::size_t>(report.threads, kMostBlocksAtOnce)),
        crew_{std::max<std::size_t>(report.threads / 2, std::min(report.threads, 2U)), abandoned_} {}
  ~Scanner() { abandoned_ = true; }
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  /// Returns whether the scan goes on.
  bool add(Cut cut) {
    const std::int64_t decimation = report_.stream.format.is_complex ? 1 : 2;
    const double position = static_cast<double>(cut.index - cut.epoch.first_index) / decimation;
    Job job{cut.epoch,
            position + static_cast<double>(cut.first) / decimation,
            position + static_cast<double>(cut.last) / decimation,
            static_cast<std::int64_t>(cut.last - cut.first),
            {}};
    job.result = std::async(std::launch::async, [this, position, own = std::move(cut)] { return work(own, position); });
    jobs_.push_back(std::move(job));
    while (!jobs_.empty() && (jobs_.size() >= blocks_at_once_ || is_ready(std::chrono::milliseconds(0)))) collect();
    return !report_.stopped;
  }

  void finish() {
    while (!jobs_.empty()) collect();
    end_epoch();
  }

 private:
  struct Job {
    Epoch epoch;
    /// The scan's times of its own samples, and how many of the input's those are.
    double start = 0;
    double end = 0;
    std::int64_t samples = 0;
    std::future<BlockResult> result;
  };

  [[nodiscard]] BlockResult work(const Cut& cut, double position) const {
    BlockResult result;
    for (std::size_t input = 0; input < report_.stream.channels && !abandoned_; ++input) {
      ScanBlock block = block_of(cut, report_.stream, input);
      if (input == 0 && draws_ && cut.epoch.number == 0) {
        const std::span<const Iq> own = std::span(block.samples).first(block.last).subspan(block.first);
        result.own_samples.assign(own.begin(), own.end());
      }
      std::ranges::move(scan_block(std::move(block), ladder_, crew_), std::back_inserter(result.tracks));
    }
    for (Track& track : result.tracks) {
      for (Sweep& sweep : track.sweeps) sweep.delay(position);
    }
    return result;
  }

  [[nodiscard]] bool is_ready(std::chrono::milliseconds patience) const {
    return jobs_.front().result.wait_for(patience) == std::future_status::ready;
  }

  void collect() {
    do {
      if (listener_.keep_going()) continue;
      report_.stopped = abandoned_ = true;
      return jobs_.clear();
    } while (!is_ready(std::chrono::milliseconds(20)));
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    BlockResult result = job.result.get();
    if (!linker_ || job.epoch.number != epoch_.number) begin_epoch(job.epoch);
    if (report_.waterfall) report_.waterfall->add(result.own_samples, job.start);
    report(linker().add(std::move(result.tracks), job.end));
    report_.samples += job.samples;
    listener_.on_progress(job.samples, [this] { return open_signals(); });
  }

  Linker& linker() { return linker_.value(); }

  /// A ping may come once a second, but waiting for it must not hold a fast recording's results up for long.
  void begin_epoch(const Epoch& epoch) {
    end_epoch();
    epoch_ = epoch;
    axes_ = axes_of(report_.stream, epoch);
    if (epoch.number == 0) report_.axes = axes_;
    linker_.emplace(std::clamp(1.2 * axes_.sample_rate_hz, 0x1p17, 0x1p22),
                    (epoch.center_frequency_hz - axes_.middle_hz) / axes_.sample_rate_hz);
  }

  void end_epoch() {
    if (linker_) report(linker_->add({}, std::numeric_limits<double>::infinity()));
  }

  void report(const std::vector<Outline>& outlines) {
    for (const Outline& outline : outlines) {
      Finding finding = finding_of(outline, axes_, epoch_);
      finding.signal.id = ++signals_;
      listener_.on_signal(finding);
    }
  }

  std::vector<Signal> open_signals() {
    std::vector<Signal> signals;
    for (const Outline& outline : linker().open()) {
      signals.push_back(finding_of(outline, axes_, epoch_).signal);
      signals.back().open = true;
    }
    return signals;
  }

  const ScanListener& listener_;
  ScanReport& report_;
  const bool draws_ = report_.waterfall.has_value();
  const std::vector<Rung> ladder_;
  const std::size_t blocks_at_once_;
  std::atomic<bool> abandoned_ = false;
  const Crew crew_;
  Epoch epoch_;
  ScanAxes axes_;
  std::optional<Linker> linker_;
  std::int64_t signals_ = 0;
  /// Last, as their threads use the rest until they are joined.
  std::deque<Job> jobs_;
};

/// The same bytes are two real inputs.
void heed_stereo(std::span<const std::byte> bytes, Stream& stream) {
  if (!stream.format.is_complex || stream.channels != 1) return;
  std::vector<Iq> samples(bytes.size() / stream.format.bytes());
  unpack(stream.format, bytes, samples);
  if (!is_mirrored(samples)) return;
  stream.format.is_complex = false;
  stream.channels = 2;
}

/// "No chirps" must not hide a wrong format or a dead receiver. A fault counts if the start, the middle and the end of
/// the first samples all show it.
std::optional<Diagnosis> fault_in(std::span<const std::byte> bytes, const Stream& stream) {
  const std::size_t size = ExcerptFaults::kFullSamples * stream.sample_bytes();
  if (bytes.size() < size) return std::nullopt;
  const ExcerptFaults faults(stream);
  const std::optional<Diagnosis> fault = faults.find(bytes.first(size));
  if (!fault) return std::nullopt;
  const auto shows_it = [&, cause = fault->cause](std::span<const std::byte> excerpt) {
    return faults.find(excerpt).value_or(Diagnosis{}).cause == cause;
  };
  const bool lasts = shows_it(bytes.subspan(bytes.size() / size / 2 * size, size)) && shows_it(bytes.last(size));
  return lasts ? fault : std::nullopt;
}

}  // namespace
}  // namespace scan

void check_scan(const SourceInfo& source, const ScanSettings& settings) {
  if (!(settings.effort >= scan::kLeastEffort && settings.effort <= scan::kMostEffort)) {
    throw InputError(fmt::format("the effort is {}, but must be from {} to {}.", settings.effort, scan::kLeastEffort,
                                 scan::kMostEffort));
  }
  if (source.spectra) {
    throw InputError(
        "the recording holds spectra, and a scan needs the voltages of one band.\nSearch it with the preset frb or "
        "seti-spectra, or choose one frequency channel of voltages with --channel.");
  }
  if (!(source.sample_rate_hz.value_or(0) > 0 && source.sample_rate_hz <= kMaxStreamHz)) {
    throw InputError("the sample rate is not known.\nGive it with --rate, or in Python as sample_rate_hz.");
  }
}

ScanReport scan_source(Source& source, const ScanSettings& settings, const ScanListener& listener) {
  const SourceInfo& info = source.info();
  check_scan(info, settings);
  ScanReport report{.stream = info.stream(),
                    .axes = {},
                    .waterfall = {},
                    .threads = settings.threads > 0 ? settings.threads : usable_cores()};
  report.stream.center_frequency_hz = info.center_frequency_hz.value_or(0);
  if (info.lower_sideband.value_or(false)) report.stream.sideband = Stream::Sideband::lower;
  scan::Cutter cutter(source);
  if (settings.may_be_stereo) scan::heed_stereo(cutter.peek(), report.stream);
  const std::optional<Diagnosis> fault = scan::fault_in(cutter.peek(), report.stream);
  // A signal may lie anywhere in digital silence, so only the whole recording can show that it is dead.
  bool is_dead = fault && fault->cause == kConstantSamples;
  if (fault && !is_dead) spdlog::warn("{}", fault->message);
  const ExcerptFaults faults(report.stream);
  if (settings.draws_waterfall) report.waterfall.emplace(info.samples.value_or(kMaxIndex));
  report.axes = scan::axes_of(report.stream, {.center_frequency_hz = report.stream.center_frequency_hz});
  listener.on_start(report.stream);
  scan::Scanner scanner(settings, listener, report);
  try {
    while (std::optional<scan::Cut> cut = cutter.next(report.axes.decimation)) {
      is_dead = is_dead && faults.is_constant(cut->bytes);
      if (!scanner.add(std::move(*cut))) break;
    }
  } catch (const InputError&) {
    // What was read before a recording's damage is still reported.
    scanner.finish();
    throw;
  }
  scanner.finish();
  if (fault && is_dead) spdlog::warn("{}", fault->message);
  return report;
}

std::string describe_reach(const ScanReport& report, const ScanSettings& settings) {
  const double rate_hz = report.axes.sample_rate_hz;
  const double longest =
      std::min<double>(scan::kLongestFrame, static_cast<double>(report.samples) / report.axes.decimation);
  if (longest < scan::kShortestFrame) return "That is too few samples to hold one.";
  return fmt::format(
      "It would have found 9 in 10 of those with a matched SNR of {} dB that last from {:.3g} to {:.3g} s, or as "
      "strong "
      "over that long if they last longer, at any rate up to {:.3g} Hz/s.",
      scan::sensitivity_db(settings.effort), scan::kShortestFrame / rate_hz, longest / rate_hz,
      rate_hz * rate_hz / scan::kShortestFrame);
}

}  // namespace dechirp
