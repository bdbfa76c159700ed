#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <limits>
#include <numbers>

#include "kernels/operations/relay.hpp"
#include "searches/dispersion/burst_noise.hpp"
#include "searches/dispersion/burst_shape.hpp"
#include "searches/dispersion/pulse_fields.hpp"
#include "signal/significance.hpp"

// One detection for each burst. A burst lifts every line that crosses it, and many of those end before its own does.
// So a peak waits until a better line for its signal would have ended, and a stronger one that explains it takes its
// place. Times and widths are in spectra.
namespace dechirp::dispersion {
namespace {

using Shape = BandShapes::Shape;

/// These bound the cost of a frame.
constexpr std::size_t kMostFramePeaks = 8192;
constexpr std::size_t kMostBursts = 512;
/// A burst's spectrum and profile are rougher than its parts and its boxcar show.
constexpr double kGhostMargin = 1.5;
/// A tree rounds its delays.
constexpr double kSkirtCells = 1.5;
constexpr double kUnboundedWidths = 8;
constexpr double kTailsKept = 4;
constexpr double kLongestWaitS = 0.03;
constexpr double kBroadWaitWidths = 6;
/// A line with this share of a burst's sigma fits it about as well.
constexpr double kAsGood = 0.75;
/// The loss of sensitivity is a mean over this many frames.
constexpr double kMeanFrames = 32;

struct Burst {
  /// Its sigma, like `threshold`, is against white noise. `sigma` is against the noise that has been measured.
  LineEvent line;
  double threshold = 0;
  double sigma = 0;
  double skewness = 0;
  std::uint32_t tree = 0;
  std::uint32_t trial = 0;
  bool is_filtered = false;
  /// The width of its cells, and the length of its tail.
  double cell = 1;
  double tail = 0;
  /// What the zero-DM filter leaves of it.
  LineEvent residue{};
  Shape shape = Shape::whole;
  /// When its line ended, and when it is to be reported.
  double end = 0;
  double due = 0;
  bool awaits_noise = false;
  bool is_reported = false;

  std::int64_t members = 0;
  /// Of the lines that fit it about as well: their boxcars at the reference frequency, and their sweeps.
  double first = 0;
  double last = 0;
  double least_sweep = 0;
  double most_sweep = 0;

  void take_in(const Burst& other) {
    members += other.members;
    if (other.sigma < kAsGood * sigma) return;
    first = std::min(first, other.first);
    last = std::max(last, other.last);
    // What fitted a much weaker one need not fit this.
    const bool is_alike = other.sigma >= (1 + kAsGood) / 2 * sigma;
    if (is_alike && other.trial == kGuardTrial) residue = other.residue;
    least_sweep = std::min(least_sweep, is_alike ? other.least_sweep : other.line.sweep);
    most_sweep = std::max(most_sweep, is_alike ? other.most_sweep : other.line.sweep);
  }
};

class BurstDetector final : public LineDetector {
 public:
  BurstDetector(const BurstSearch& search, const SearchPlan& plan, const EpochContext& context, SearchStatus& status)
      : search_(search),
        plan_(plan),
        lines_(plan.bank.chain_of<LineBank>()),
        context_(context),
        status_(status),
        ghosts_(search.positions),
        shapes_(search, lines_),
        threshold_(search.threshold_sigma(plan)),
        distortion_(std::pow(10, -plan.settings.dynamic_range_db / 10)),
        steepest_(std::max(-plan.trials.front(), plan.trials.back()) * search.sweep_per_dm),
        noise_({search, lines_}, BurstNoise::memory_frames(search, lines_)) {}

  void read_peaks(const Span& span, std::span<const LinePeak> peaks, const LineResults& results,
                  std::vector<Detection>& found) override {
    const auto start = static_cast<double>(span.number * lines_.cells);
    follow_noise(span, start, results);
    candidates_.clear();
    for (const LinePeak& peak : peaks) {
      const Burst candidate = assess(peak, start);
      if (candidate.trial == kGuardTrial) undispersed_.push_back(candidate.line);
      if (candidate.line.sigma >= candidate.threshold) candidates_.push_back(candidate);
    }
    std::ranges::stable_sort(candidates_, std::greater{}, &Burst::sigma);
    status_.peaks_overflowed += candidates_.size() - std::min(candidates_.size(), kMostFramePeaks);
    candidates_.resize(std::min(candidates_.size(), kMostFramePeaks));
    for (Burst& candidate : candidates_) place(candidate);
    report(start + lines_.cells, found);
  }

  void flush(std::vector<Detection>& found) override { report(std::numeric_limits<double>::infinity(), found); }

 private:
  [[nodiscard]] std::int64_t index_of(double spectrum) const {
    const auto samples = static_cast<double>(search_.band.average * plan_.decimation());
    return plan_.span_start(0) * plan_.decimation() + std::llround((spectrum + 0.5) * samples - 0.5);
  }

  /// The first input sample from that time on.
  [[nodiscard]] std::int64_t index_from(double spectrum) const {
    return (plan_.span_start(0) + std::llround(std::ceil(spectrum)) * search_.band.average) * plan_.decimation();
  }

  [[nodiscard]] double valid_share(double first, double end) const {
    const std::int64_t from = index_from(first);
    const std::int64_t to = std::max(index_from(end), from + 1);
    return static_cast<double>(context_.timeline.count(from, to)) / static_cast<double>(to - from);
  }

  void follow_noise(const Span& span, double start, const LineResults& results) {
    noise_.move_to(span.number);
    const std::array estimates{&noise_.used(), &noise_.learning()};
    for (std::size_t t = 0; t < lines_.trees.size(); ++t) {
      const LineTree& tree = lines_.trees[t];
      const std::size_t cells = lines_.cells >> tree.level;
      const double sweep = std::ldexp(std::abs(tree.trials[tree.monitor.value()].sweep), static_cast<int>(tree.level));
      const double valid = valid_share(start - sweep, start + lines_.cells);
      for (BurstNoise* noise : estimates) noise->add(t, results.monitors[t].subspan(span.place * cells, cells), valid);
    }
    if (span.valid_fraction == 0) return;
    for (BurstNoise* noise : estimates)
      noise->add_skewness(results.frames[std::size_t{span.place} * lines_.branches()].skewness);
    const double weight = 1 / std::min(++frames_, kMeanFrames);
    kept_ +=
        weight *
        (std::sqrt(1 - span.excised) / noise_.used().scale(0, lines_.trees.front().trials.back().sweep, 1) - kept_);
    status_.sensitivity_loss_db = std::max(0.0, -10 * std::log10(std::max(kept_, 1e-6)));
  }

  [[nodiscard]] Burst assess(const LinePeak& peak, double frame_start) const {
    constexpr double kLeastSkewness = 2e-3;
    const LineTree& tree = lines_.trees[peak.tree];
    const LineTrial& trial = tree.trials[peak.trial];
    const std::uint32_t cells = kLineWidths[peak.boxcar];
    const double deviation = search_.deviation(tree, trial, cells);
    const double scale = noise_.used().scale(peak.tree, trial.sweep, cells);
    Burst burst{.line = {.sigma = peak.sum / deviation},
                .tree = peak.tree,
                .trial = trial.index,
                .is_filtered = search_.is_filtered(tree),
                .cell = static_cast<double>(1U << tree.level)};
    burst.end = frame_start + (peak.cell + 1) * burst.cell;
    LineEvent& line = burst.line;
    line.width = cells * burst.cell;
    line.sweep = trial.sweep * burst.cell;
    line.centre = burst.end - (line.width + 1) / 2 + std::min(line.sweep, 0.0);
    std::ranges::transform(peak.parts, line.parts.begin(), [&](float part) { return part / deviation; });

    // Interference skews the values more than their count of powers can, and is no reason for a higher threshold.
    const double value_skewness = std::min(noise_.used().skewness(), 2 / std::sqrt(search_.band.powers));
    burst.skewness = std::max(value_skewness / std::sqrt(lines_.channels * line.width), kLeastSkewness);
    const bool is_by_rate = !plan_.settings.threshold_sigma && !plan_.settings.threshold_db;
    burst.threshold = scale * (is_by_rate ? skewed_sigma(threshold_, burst.skewness) : threshold_);
    burst.sigma = line.sigma / scale;
    burst.members = peak.members;
    const double at_reference = line.centre - line.sweep * search_.reference_position;
    burst.first = at_reference - (line.width - 1) / 2;
    burst.last = at_reference + (line.width - 1) / 2;
    burst.least_sweep = burst.most_sweep = line.sweep;
    return burst;
  }

  [[nodiscard]] LineEvent residue_of(const Burst& burst) const {
    const double flat = burst.is_filtered ? 0 : 1 - std::abs(burst.line.sweep) / burst.line.width;
    return flat > 0 ? shapes_.without_flat(burst.line, flat) : burst.line;
  }

  /// Scattering gives a burst a tail, which clipping makes more of in a bright one.
  void take_measure(Burst& burst) const {
    constexpr double kTailWidths = 3;
    LineEvent& line = burst.line;
    burst.shape = shapes_.shape_of(line);
    burst.residue.is_clumped = line.is_clumped = burst.shape == Shape::narrow;
    burst.tail = line.width;
    if (burst.trial != kGuardTrial) burst.tail *= kTailWidths * std::max(std::log(line.sigma / burst.threshold), 1.0);

    const double for_all = steepest_ - std::abs(line.sweep) + 2 * line.width;
    double wait = for_all;
    if (burst.trial != kGuardTrial && burst.shape == Shape::whole)
      wait = std::min(line.width, line.width / 2 + kLongestWaitS * search_.spectra_per_s);
    if (burst.trial != kGuardTrial && burst.shape == Shape::broad)
      wait = std::min(kBroadWaitWidths * line.width, for_all);
    burst.due = burst.end + wait + 2 * burst.cell;
    if (const double young = noise_.used().cells_until_known(burst.tree); young > 0) {
      burst.due = std::max(burst.due, burst.end + young * burst.cell);
      burst.awaits_noise = true;
    }
  }

  [[nodiscard]] bool is_unbounded(const Burst& burst) const {
    return search_.max_width > search_.min_width && burst.line.width == search_.max_width;
  }

  /// One that fills the widest boxcar lasts as long as the lines that fit it, and may yet fill more such boxcars.
  [[nodiscard]] double ghost(const Burst& burst, const Burst& other) const {
    double skirt = kSkirtCells * burst.cell;
    if (is_unbounded(burst)) {
      const double centre = burst.line.centre - burst.line.sweep * search_.reference_position;
      skirt += std::max(centre - burst.first, burst.last - centre) - burst.line.width / 2;
      if (2 * other.line.width >= search_.max_width) skirt += kUnboundedWidths * burst.line.width;
    }
    const LineEvent& seen = other.is_filtered ? burst.residue : burst.line;
    return std::max(ghosts_.ghost(seen, other.line, skirt, burst.tail), distortion_ * burst.line.sigma);
  }

  void place(Burst& candidate) {
    Burst* owner = nullptr;
    double most = 0;
    double all = 0;
    for (Burst& burst : bursts_) {
      const double lift = burst.is_reported || burst.sigma >= candidate.sigma ? ghost(burst, candidate) : 0;
      // The baseline takes out the mean of many ghosts, so they add as noise does.
      all = std::hypot(all, lift);
      if (lift <= most) continue;
      most = lift;
      owner = &burst;
    }
    candidate.residue = residue_of(candidate);
    if (owner != nullptr && candidate.line.sigma < candidate.threshold + kGhostMargin * all)
      return owner->take_in(candidate);
    take_measure(candidate);
    std::erase_if(bursts_, [&](const Burst& burst) {
      if (burst.is_reported || burst.sigma >= candidate.sigma) return false;
      if (burst.line.sigma >= burst.threshold + kGhostMargin * ghost(candidate, burst)) return false;
      candidate.take_in(burst);
      return true;
    });
    bursts_.push_back(candidate);
    if (bursts_.size() <= kMostBursts) return;
    const auto weakest =
        std::ranges::min_element(bursts_, {}, [](const Burst& b) { return std::pair(!b.is_reported, b.sigma); });
    status_.peaks_overflowed += weakest->is_reported ? 0 : 1;
    bursts_.erase(weakest);
  }

  [[nodiscard]] std::string veto(const Burst& burst) const {
    constexpr double kClearlyDispersed = 0.04;
    constexpr double kLeastGain = 0.5;
    if (!plan_.settings.excise) return {};
    const LineEvent& line = burst.line;
    // A spike in a few channels fits any DM. A faint one does not show whether it does.
    const bool has_own_dm =
        kAsGood * line.sigma >= burst.threshold && burst.most_sweep - burst.least_sweep < std::abs(line.sweep) / 2;
    if (burst.shape == Shape::narrow && !has_own_dm) return "narrowband";
    const auto fits_as_well = [&](const LineEvent& guard) {
      return guard.sigma >= line.sigma - std::max(kClearlyDispersed * line.sigma, kLeastGain) &&
             ghosts_.ghost(line, guard, kSkirtCells * burst.cell) >= line.sigma / 2;
    };
    return burst.trial == kGuardTrial || std::ranges::any_of(undispersed_, fits_as_well) ? "undispersed" : "";
  }

  [[nodiscard]] Detection describe(const Burst& burst) const {
    const LineEvent& line = burst.line;
    const bool is_guard = burst.trial == kGuardTrial;
    const double powers = 4 / (burst.skewness * burst.skewness);
    const double first = line.centre - std::max(line.sweep, 0.0) - (line.width - 1) / 2;
    const double end = first + std::abs(line.sweep) + line.width;
    const double centre_hz = plan_.stream.center_frequency_hz + plan_.passband.offset_hz;
    Detection detection{
        .search = {},
        .index = index_of(line.centre - line.sweep * search_.reference_position),
        .snr_db = 10 * std::log10(1 + burst.sigma / std::sqrt(search_.powers(line.width))),
        .log10_p = log_tail(powers, powers + burst.sigma * std::sqrt(powers)) / std::numbers::ln10,
        .valid_fraction = valid_share(first - 0.5, end - 0.5),
        .extent = {index_from(first - 0.5), index_from(end - 0.5) - index_from(first - 0.5),
                   centre_hz + plan_.passband.low_hz, centre_hz + plan_.passband.high_hz},
        .veto = veto(burst),
        .sigma = burst.sigma,
        .members = Members{burst.members, is_guard ? 0 : burst.trial, index_of(burst.first), index_of(burst.last)}};
    const std::vector<double>& dms = plan_.trials;
    const std::size_t next = std::min<std::size_t>(std::max<std::int64_t>(detection.members->trial, 1), dms.size() - 1);
    const double step = next == 0 ? std::numeric_limits<double>::infinity() : dms[next] - dms[next - 1];
    // A burst in a part of the band has that part's sweep to go by, and the noise of all the rest.
    const double dm_error =
        estimate_dm_error(line.width, search_.sweep_per_dm * std::pow(shapes_.swept_share(line), 1.5), burst.sigma,
                          std::max(step, burst.cell / std::max(search_.sweep_per_dm, 1e-30)));
    set_pulse_fields(detection, is_guard ? 0 : dms[burst.trial], dm_error,
                     std::llround(line.width) * search_.band.average * plan_.decimation(), search_.band.reference_hz,
                     plan_.stream.sample_rate_hz, context_.timeline.time_ns(detection.index));
    return detection;
  }

  /// A burst from the first moments of a stream is held against the noise as it has turned out since.
  bool survives_noise(Burst& burst) const {
    const double scale = noise_.used().scale(burst.tree, burst.line.sweep / burst.cell, burst.line.width / burst.cell);
    burst.threshold *= scale * burst.sigma / burst.line.sigma;
    burst.sigma = burst.line.sigma / scale;
    return burst.line.sigma >= burst.threshold;
  }

  /// Reports what is due, and forgets what no line to come can cross.
  void report(double now, std::vector<Detection>& found) {
    const std::size_t before = found.size();
    for (Burst& burst : bursts_) {
      if (burst.is_reported || burst.due > now) continue;
      burst.is_reported = true;
      if (burst.awaits_noise && !survives_noise(burst)) continue;
      if (!plan_.settings.sharp_only || !is_unbounded(burst)) found.push_back(describe(burst));
    }
    std::ranges::stable_sort(std::span(found).subspan(before), std::greater{}, &Detection::sigma);
    const double reach = steepest_ + 2.0 * search_.max_width;
    std::erase_if(bursts_, [&](const Burst& burst) {
      return burst.is_reported && burst.end + kTailsKept * burst.tail + reach < now;
    });
    while (!undispersed_.empty() && undispersed_.front().centre + 2 * reach < now) undispersed_.pop_front();
  }

  const BurstSearch& search_;
  const SearchPlan& plan_;
  const LineBank& lines_;
  const EpochContext& context_;
  SearchStatus& status_;
  LineGhosts ghosts_;
  BandShapes shapes_;
  double threshold_;
  double distortion_;
  double steepest_;

  Relay<BurstNoise> noise_;
  double frames_ = 0;
  double kept_ = 1;
  std::vector<Burst> candidates_;
  /// Those that wait, and those reported that can still explain a peak.
  std::vector<Burst> bursts_;
  /// The guard's peaks.
  std::deque<LineEvent> undispersed_;
};

}  // namespace

/// The noise rests on two laps. After that, a burst may wait for a sweep, and explain others for a sweep and its tails.
double BurstSearch::memory_samples(const SearchPlan& plan) const {
  constexpr double kLongestTailWidths = 25;
  const auto lap = static_cast<double>(BurstNoise::memory_frames(*this, plan.bank.chain_of<LineBank>()));
  const double clustered = 3.0 * plan.lead + kTailsKept * kLongestTailWidths * plan.max_width;
  return (2 * lap * plan.bank.hop + clustered) * static_cast<double>(plan.decimation());
}

std::unique_ptr<ChainDetector> BurstSearch::detector(const SearchPlan& plan, const EpochContext& context,
                                                     SearchStatus& status) const {
  return std::make_unique<BurstDetector>(*this, plan, context, status);
}

}  // namespace dechirp::dispersion
