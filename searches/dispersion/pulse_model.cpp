#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "searches/dispersion/dispersion.hpp"
#include "searches/dispersion/pulse_fields.hpp"
#include "searches/dispersion/pulse_vetoes.hpp"

namespace dechirp::dispersion {
namespace {

/// At a wrong DM a pulse is smeared over the delays that the error leaves across the band, with sidelobes beyond.
class PulseModel final : public SignalModel {
 public:
  explicit PulseModel(const SearchPlan& plan) : plan_(plan), delays_(delays_per_dm(plan)) {}

  double ghost(std::span<const AcceptedPeak> signals, const Candidate& candidate) override {
    double amplitude = 0;
    for (const AcceptedPeak& signal : signals) {
      const double energy = kGhostMargin * smeared(signal, candidate) + aliased(signal, candidate);
      // A wider boxcar also gathers what the pulse's own leaves out.
      const double whole = signal.energy() * (candidate.peak.width > signal.peak.width ? kWholePulse : 1);
      amplitude += std::sqrt(std::min(energy, whole) * signal.gain_in_frame_of(candidate));
    }
    return amplitude * amplitude;
  }

  std::string_view veto(const AcceptedPeak& signal, const SpanEvidence& evidence) override {
    if (!evidence.profile) return {};
    const Interval arrival = sweep(dm(signal));
    return veto_pulse(signal, arrival.first, arrival.last, *evidence.profile, plan_.briefest_signal_samples == 0);
  }

  [[nodiscard]] bool is_near(const AcceptedPeak& signal, const Candidate& candidate) const override {
    return distance(signal, candidate) <= kNearWidths * std::max(signal.peak.width, candidate.peak.width);
  }

  void describe(const AcceptedPeak& signal, std::span<const Candidate> all, const EpochContext& context,
                Detection& detection) const override {
    const Candidate* sharpest = find_sharpest(signal, all);
    const bool unresolved = sharpest != nullptr;
    const Candidate& best = unresolved ? *sharpest : signal;
    const auto power = [&](const Candidate& candidate) { return unresolved ? sharpness(candidate) : candidate.score; };
    const auto power_at = [&](std::uint32_t trial) {
      const auto found = std::ranges::find_if(all, [&](const Candidate& other) {
        return other.peak.trial == trial && other.span == best.span && is_same(best, other);
      });
      return found == all.end() ? 0 : power(*found);
    };
    const std::uint32_t trial = best.peak.trial;
    const double found_dm = refine_trial(plan_.trials, trial, power_at(trial - 1), power(best), power_at(trial + 1));
    const double cell_noise = best.noise / best.peak.width;
    const double cell = unresolved ? best.peak.maximum_cell + maximum_offset(best.peak, cell_noise)
                                   : best.peak.cell + double{best.peak.centroid};

    const std::int64_t decimation = plan_.decimation();
    detection.index = best.row_start * decimation + std::llround(cell * static_cast<double>(decimation));
    // The ringing of a notch makes a wide boxcar the most significant, and is no part of the pulse.
    const bool rings = unresolved && signal.excised > 0 && plan_.bank.boxcars.front().width == 1;
    if (rings) {
      detection.snr_db = 10 * std::log10(best.peak.maximum / cell_noise);
      detection.sigma = (best.peak.maximum - cell_noise) / std::sqrt(cell_noise);
    }
    const std::int64_t width = (rings ? 1 : signal.peak.width) * decimation;
    const double dm_error =
        estimate_dm_error(static_cast<double>(width), (delays_.late + delays_.early) * static_cast<double>(decimation),
                          detection.sigma, step_at(trial));
    set_pulse_fields(detection, found_dm, dm_error, width, context.center_frequency_hz + plan_.passband.offset_hz,
                     plan_.stream.sample_rate_hz, context.timeline.time_ns(detection.index));
    detection.extent = {detection.index - width / 2, width};
    const Interval arrival = sweep(found_dm);
    const auto start = static_cast<double>(signal.start());
    detection.valid_fraction =
        valid_share(plan_, context.timeline, signal, start + arrival.first, start + signal.peak.width + arrival.last);
  }

 private:
  /// The most significant boxcar holds at least the inverse of this share of a pulse.
  static constexpr double kWholePulse = 1.6;

  struct Interval {
    double first = 0;
    double last = 0;
    [[nodiscard]] double length() const { return last - first; }
  };

  [[nodiscard]] double dm(const Candidate& candidate) const { return plan_.trials[candidate.peak.trial]; }

  /// The distance to the next trial, or from the last to the one before.
  [[nodiscard]] double step_at(std::size_t trial) const {
    if (plan_.trials.size() == 1) return std::numeric_limits<double>::infinity();
    const std::size_t above = std::min(trial + 1, plan_.trials.size() - 1);
    return plan_.trials[above] - plan_.trials[above - 1];
  }

  /// When the band's edges arrive, in samples after its centre.
  [[nodiscard]] Interval sweep(double of_dm) const {
    const double low_edge = of_dm * delays_.late;
    const double high_edge = -of_dm * delays_.early;
    return {std::min(low_edge, high_edge), std::max(low_edge, high_edge)};
  }

  /// From the candidate's window to where the signal lies at the candidate's DM; negative where they overlap.
  [[nodiscard]] double distance(const Candidate& signal, const Candidate& candidate) const {
    const Interval smear = sweep(dm(signal) - dm(candidate));
    const auto start = static_cast<double>(candidate.start() - signal.start());
    return std::max(start - (smear.last + signal.peak.width), smear.first - (start + candidate.peak.width));
  }

  /// The energy of a 1 / distance^2 tail in a window that lies `beyond` a plateau, which bounds it.
  static double tail(double plateau, double constant, double beyond, double width) {
    return beyond > 0 ? std::min(plateau, constant * width / (beyond * (beyond + width))) : plateau;
  }

  /// A pulse that outlasts the widest boxcar runs on into the reference cells, and perhaps further.
  [[nodiscard]] bool runs_on(const Candidate& candidate) const {
    const Peak& peak = candidate.peak;
    const double reference = std::max(peak.reference_before, peak.reference_after) * peak.width - candidate.noise;
    return peak.width == plan_.bank.boxcars.back().width && reference > 0.2 * candidate.energy();
  }

  [[nodiscard]] double smeared(const AcceptedPeak& signal, const Candidate& candidate) const {
    const double width = candidate.peak.width;
    const double own_width = signal.peak.width;
    const double extent = (runs_on(signal) || runs_on(candidate) ? kNearWidths : 1) * own_width;
    // A wide pulse may be wide because it fills little of the band, and then it is smeared that much less.
    const double narrowband = 2 * width >= own_width ? std::clamp(own_width / 2, 1.0, 4.0) : 1;
    const double smear = std::max(sweep(dm(signal) - dm(candidate)).length(), 1.0);
    const double plateau = signal.energy() * narrowband * std::max(width, extent) / smear;
    return tail(plateau, signal.sidelobe_constant(), distance(signal, candidate) - extent, width);
  }

  /// What a receiver passes from just beyond one edge of the band appears at the other, and is dedispersed as if it
  /// belonged there: an echo of the pulse, a whole sweep early or late, and as wide as its sliver of the band makes it.
  [[nodiscard]] double aliased(const AcceptedPeak& signal, const Candidate& candidate) const {
    constexpr double kAliasedShare = 0.05;
    const double width = candidate.peak.width;
    const auto offset = static_cast<double>(candidate.start() - signal.start());
    const double away = std::min(std::abs(offset - dm(signal) * delays_.late - dm(candidate) * delays_.early),
                                 std::abs(offset + dm(signal) * delays_.early + dm(candidate) * delays_.late));
    const double blur = 2 * std::sqrt(sweep(dm(signal)).length());
    const double extent =
        width + signal.peak.width + blur + 2 * kAliasedShare * sweep(dm(signal) - dm(candidate)).length();
    return tail(kAliasedShare * std::min(kAliasedShare * width, 1.0) * signal.energy(), signal.sidelobe_constant(),
                away - extent, width);
  }

  [[nodiscard]] bool is_same(const Candidate& signal, const Candidate& other) const {
    return distance(signal, other) <= 0 && sweep(dm(signal) - dm(other)).length() <= 2 * signal.peak.width + 8;
  }

  /// The maximum, with what a pulse between two cells gives the other one. A wrong DM feeds both neighbours alike.
  static double sharpness(const Candidate& candidate) {
    return candidate.peak.maximum + std::abs(candidate.peak.maximum_after - candidate.peak.maximum_before);
  }

  /// The most significant boxcar of a strong, narrow pulse is a wide one that gathers its sidelobes, and that says
  /// little of its place and DM. The view of it with the highest single cell says much more. Null for a pulse that
  /// no trial gathers into two cells.
  [[nodiscard]] const Candidate* find_sharpest(const AcceptedPeak& signal, std::span<const Candidate> all) const {
    constexpr std::uint32_t kEdgeCells = 8;
    // Two frames may both see it. Each has its own noise estimate, and one may have only part of it.
    std::map<std::int64_t, double> energy_in_frame;
    const auto rank = [&](const Candidate& c) {
      return std::pair(c.peak.maximum_cell >= kEdgeCells && c.peak.maximum_cell + kEdgeCells < plan_.bank.cells,
                       sharpness(c));
    };
    const Candidate* sharpest = nullptr;
    for (const Candidate& other : all) {
      if (!is_same(signal, other)) continue;
      const double energy = energy_in_frame.try_emplace(other.span, other.energy()).first->second;
      const double focus = other.peak.maximum + std::max(other.peak.maximum_before, other.peak.maximum_after);
      if (focus >= 0.6 * energy && (sharpest == nullptr || rank(other) > rank(*sharpest))) sharpest = &other;
    }
    return sharpest;
  }

  const SearchPlan& plan_;
  EdgeDelays delays_;
};

}  // namespace

std::unique_ptr<SignalModel> DispersionSearch::model(const SearchPlan& plan) const {
  return std::make_unique<PulseModel>(plan);
}

}  // namespace dechirp::dispersion
