#include <algorithm>
#include <bitset>
#include <cmath>
#include <map>
#include <numbers>
#include <queue>

#include "searches/drift/drift_lines.hpp"

namespace dechirp::drift {
namespace {

using Parts = std::bitset<kLineParts>;

/// A peak as a line through the span, in channels.
struct Track {
  const LinePeak* peak = nullptr;
  std::uint32_t level = 0;
  std::uint32_t trial = 0;
  /// Where it is at the span's centre, and how far it moves in each spectrum.
  double centre = 0;
  double slope = 0;
  double width = 0;
  /// In the parts of the span where no stronger signal is near.
  double sigma = 0;
};

struct DriftSignal {
  Track track;
  /// How far to either side it may raise the power.
  double reach = 0;
  std::int64_t members = 0;
};

/// A strong signal lifts every line that crosses it. So, strongest first, a peak is a signal only if it is still above
/// threshold without the parts of the span in which it is near one.
class DriftDetector final : public LineDetector {
 public:
  DriftDetector(const SearchPlan& plan, const DriftLines& search, const EpochContext& context)
      : plan_(plan),
        search_(search),
        lines_(plan.bank.chain_of<LineBank>()),
        retuned_hz_(plan.stream.spectra ? 0 : context.center_frequency_hz - plan.stream.center_frequency_hz),
        parts_(lines_.trees.front().parts()) {}

  void read_peaks(const Span& span, std::span<const LinePeak> peaks, const LineResults& results,
                  std::vector<Detection>& found) override {
    if (peaks.empty()) return;
    begin_span(results.frames[span.place]);
    // Ties are broken by place, since peaks come in any order.
    const auto is_weaker = [](const Track& a, const Track& b) {
      return std::tie(a.sigma, a.trial, a.centre) < std::tie(b.sigma, b.trial, b.centre);
    };
    std::priority_queue<Track, std::vector<Track>, decltype(is_weaker)> tracks;
    for (const LinePeak& peak : peaks) {
      if (const Track track = track_of(peak); track.sigma >= threshold(track)) tracks.push(track);
    }
    while (!tracks.empty()) {
      Track track = tracks.top();
      tracks.pop();
      const double before = track.sigma;
      if (is_explained(track)) continue;
      if (track.sigma < before) {
        tracks.push(track);
      } else if (!is_in_glare(track)) {
        accept(track);
      }
    }
    for (const DriftSignal& signal : signals_) {
      if (!plan_.settings.sharp_only || is_sharp(signal.track)) found.push_back(describe(span, signal));
    }
  }

 private:
  void begin_span(const LineFrame& frame) {
    frame_ = frame;
    powers_ = frame.spread > 0 ? std::pow(double{frame.spread}, -2) : search_.powers;
    const std::optional<double>& level_db = plan_.settings.threshold_db;
    log_chance_ = level_db ? log_chance_for_level(*level_db, powers_, lines_.spectra) : plan_.log_false_alarm;
    noise_.clear();
    for (std::uint32_t level = 0; level < lines_.levels(); ++level) {
      for (const std::uint32_t width : kLineWidths) noise_.push_back(line_noise(lines_, frame, level, width));
    }
    thresholds_.assign(noise_.size(), plan_.settings.threshold_sigma.value_or(0));
    signals_.clear();
    by_centre_.clear();
    furthest_ = 0;
  }

  static std::size_t shape_of(const Track& track) { return track.level * kLineWidths.size() + track.peak->boxcar; }
  [[nodiscard]] const LineNoise& noise(const Track& track) const { return noise_[shape_of(track)]; }

  double threshold(const Track& track) {
    double& sigma = thresholds_[shape_of(track)];
    if (sigma == 0) sigma = noise(track).sigma_at(log_chance_);
    return sigma;
  }

  [[nodiscard]] Track track_of(const LinePeak& peak) const {
    const LineTree& tree = lines_.trees[peak.tree];
    const LineTrial& trial = tree.trials[peak.trial];
    const double cell = 1U << tree.level;
    const double cells = kLineWidths[peak.boxcar];
    Track track{.peak = &peak,
                .level = tree.level,
                .trial = trial.index,
                .centre = (peak.cell + 1 - (cells + std::abs(trial.sweep)) / 2) * cell - 0.5,
                .slope = std::copysign(1.0, search_.channels.step_hz) * search_.smear(plan_.trials[trial.index]),
                .width = cells * cell};
    track.sigma = peak.sum / noise(track).deviation;
    return track;
  }

  [[nodiscard]] double half_sweep(const Track& track) const { return std::abs(track.slope) * (lines_.spectra - 1) / 2; }
  [[nodiscard]] std::uint32_t first_row(std::uint32_t part) const { return part * lines_.spectra / parts_; }

  /// The least distance from a signal's middle to a track's edge, in one part of the span.
  [[nodiscard]] double gap(const Track& signal, const Track& track, std::uint32_t part) const {
    const auto apart = [&](std::uint32_t row) {
      return track.centre - signal.centre + (track.slope - signal.slope) * (row - (lines_.spectra - 1) / 2.0);
    };
    const double first = apart(first_row(part));
    const double last = apart(first_row(part + 1) - 1);
    const double between = first * last <= 0 ? 0 : std::min(std::abs(first), std::abs(last));
    return between - track.width / 2 - (1U << track.level);
  }

  /// A track's sigma without some parts, and the share of the span that is left.
  [[nodiscard]] std::pair<double, double> without(const Track& track, Parts dropped) const {
    double sum = 0;
    double share = 0;
    for (std::uint32_t part = 0; part < parts_; ++part) {
      if (dropped[part]) continue;
      sum += track.peak->parts[part];
      share += static_cast<double>(first_row(part + 1) - first_row(part)) / lines_.spectra;
    }
    return {share > 0 ? sum / std::sqrt(share) / noise(track).deviation : 0, share};
  }

  /// Otherwise it leaves the track with the sigma that is its own.
  bool is_explained(Track& track) {
    const double range = furthest_ + half_sweep(track) + track.width + (1U << track.level);
    Parts near;
    DriftSignal* cause = nullptr;
    double least_gap = 0;
    const auto end = by_centre_.upper_bound(track.centre + range);
    for (auto entry = by_centre_.lower_bound(track.centre - range); entry != end; ++entry) {
      DriftSignal& signal = signals_[entry->second];
      for (std::uint32_t part = 0; part < parts_; ++part) {
        const double apart = gap(signal.track, track, part);
        if (apart > signal.reach) continue;
        near.set(part);
        if (cause == nullptr || apart < least_gap) std::tie(cause, least_gap) = std::pair(&signal, apart);
      }
    }
    if (cause == nullptr) return false;
    const auto [sigma, share] = without(track, near);
    track.sigma = std::min(track.sigma, sigma);
    if (sigma >= threshold(track) &&
        (plan_.settings.threshold_sigma || LineNoise{noise(track).powers * share}.log_chance(sigma) <= log_chance_))
      return false;
    cause->members += track.peak->members;
    // A peak that only runs beside a signal shows that to be broader than its boxcar.
    if (share == 0) widen(*cause, least_gap + 2 * cause->track.width);
    return true;
  }

  void widen(DriftSignal& signal, double reach) {
    signal.reach = std::max(signal.reach, reach);
    furthest_ = std::max(furthest_, signal.reach + half_sweep(signal.track));
  }

  /// A plain transform leaks a tone's power as the inverse square of the distance, which is lost in the noise at about
  /// the root of that power.
  static double skirt(const Track& track) { return std::sqrt(track.sigma * std::sqrt(track.width)); }

  /// A tone so strong that its skirt drowns the noise is stronger than its sigma says. Its skirt changes from spectrum
  /// to spectrum, which the bandpass cannot follow, and lifts faint peaks far away.
  bool is_in_glare(const Track& track) {
    constexpr double kGlaringSigma = 2000;
    constexpr double kGlareSkirts = 10;
    if (track.sigma > 1.5 * threshold(track)) return false;
    for (const DriftSignal& signal : signals_) {
      if (signal.track.sigma < kGlaringSigma) break;
      if (std::abs(signal.track.centre - track.centre) < kGlareSkirts * skirt(signal.track)) return true;
    }
    return false;
  }

  void accept(const Track& track) {
    by_centre_.emplace(track.centre, signals_.size());
    widen(signals_.emplace_back(DriftSignal{track, 0, track.peak->members}),
          1.5 * track.width + (2U << track.level) + skirt(track));
  }

  /// No broader than its own drift makes a tone.
  [[nodiscard]] static bool is_sharp(const Track& track) {
    return track.width <= 1.5 * std::abs(track.slope) + (4U << track.level);
  }

  [[nodiscard]] std::string_view veto(const Track& track) const {
    constexpr double kDcChannels = 3;
    constexpr std::uint32_t kEnoughParts = 8;
    constexpr double kChanceSigma = 4;
    if (!plan_.settings.excise) return {};
    const auto dc = std::ranges::lower_bound(search_.dc_channels, track.centre - kDcChannels, std::less<double>{});
    if (plan_.settings.remove_dc && dc != search_.dc_channels.end() &&
        std::abs(*dc - track.centre) + half_sweep(track) <= kDcChannels)
      return "dc";
    // All rates fit a flash equally well. A line that is in the band for one part alone shows as one.
    const auto loudest = std::ranges::max_element(track.peak->parts) - track.peak->parts.begin();
    const double rest = without(track, Parts().set(loudest)).first;
    const bool has_parts = parts_ * double{frame_.valid} >= kEnoughParts;
    return has_parts && rest < std::min(kChanceSigma, track.sigma / 3) ? "unsteady" : "";
  }

  [[nodiscard]] Detection describe(const Span& span, const DriftSignal& signal) const {
    const Track& track = signal.track;
    const double rate = plan_.trials[track.trial];
    const double hz = search_.channels.frequency_hz(track.centre) + retuned_hz_;
    const double span_s = lines_.spectra * search_.spectrum_s;
    // From voltages it is at the span's first sample, as the coherent bank has it.
    const double lead_s = (plan_.bank.channeliser ? span_s : span_s - search_.spectrum_s) / 2;
    const std::int64_t first = plan_.span_start(span.number) * plan_.decimation();
    const std::int64_t samples = lines_.spectra * search_.samples;
    const double half_hz =
        (std::abs(rate) * (span_s - search_.spectrum_s) + track.width * std::abs(search_.channels.step_hz)) / 2;
    const double rows = std::max(lines_.spectra * double{frame_.valid - frame_.excised}, 1.0);
    return {.search = {},
            .index = first + samples / 2,
            .snr_db = 10 * std::log10(1 + track.sigma / std::sqrt(powers_ * rows * track.width)),
            .log10_p = noise(track).log_chance(track.sigma) / std::numbers::ln10,
            .valid_fraction = frame_.valid,
            .values = {rate, hz, hz - rate * lead_s},
            .extent = {first, samples, hz - half_hz, hz + half_hz},
            .veto = std::string(veto(track)),
            .sigma = track.sigma,
            .members = Members{signal.members, track.trial, first, first + samples - 1}};
  }

  const SearchPlan& plan_;
  const DriftLines& search_;
  const LineBank& lines_;
  /// How far the epoch's centre frequency is from the one that was planned for.
  double retuned_hz_;
  std::uint32_t parts_;

  /// The rest is of the span in hand. `powers_` are the noise's in one value, by its mean and deviation.
  LineFrame frame_{};
  double powers_ = 1;
  double log_chance_ = 0;
  /// [level][width]. A threshold is 0 until it is needed.
  std::vector<LineNoise> noise_;
  std::vector<double> thresholds_;
  /// Strongest first.
  std::vector<DriftSignal> signals_;
  std::multimap<double, std::size_t> by_centre_;
  /// The most that any signal reaches from its centre.
  double furthest_ = 0;
};

}  // namespace

std::unique_ptr<ChainDetector> DriftLines::detector(const SearchPlan& plan, const EpochContext& context,
                                                    SearchStatus& /*status*/) const {
  return std::make_unique<DriftDetector>(plan, *this, context);
}

}  // namespace dechirp::drift
