#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/peak_finder.hpp"
#include "searches/drift/drift.hpp"

namespace dechirp::drift {
namespace {

/// At a wrong rate a chirp is a plateau, as many bins wide as the error sweeps, with sidelobes beyond its edges.
class ChirpModel final : public SignalModel {
 public:
  explicit ChirpModel(const SearchPlan& plan)
      : plan_(plan),
        phases_(std::get<QuadraticPhases>(plan.bank.trials)),
        bins_per_rate_(std::pow(plan.bank.length / plan.passband.sample_rate_hz, 2)),
        frames_per_span_(static_cast<double>(plan.bank.span_length()) / plan.bank.length),
        windowed_(!phases_.window.empty()) {
    const std::vector<std::uint8_t>& usable = plan.bank.conditioning.value().usable;
    for (std::uint32_t b = 0; b < usable.size(); ++b) {
      const bool is_edge = usable[(b + 1) % usable.size()] != usable[b];
      if (is_edge) mask_edges_.push_back(signed_bin(transform_bin(b, plan.bank.length), plan.bank.length));
    }
  }

  /// A masked carrier leaves skirts, which rise to the mask and would pass for a peak with quiet reference cells on one
  /// side.
  void review(Candidate& candidate) const override {
    Peak& peak = candidate.peak;
    if (is_beside_mask(candidate))
      peak.reference_before = peak.reference_after = std::max(peak.reference_before, peak.reference_after);
  }

  [[nodiscard]] AcceptedPeak accept(const Candidate& candidate, std::span<const Candidate> all) const override {
    // A signal that fills few of a span's frames looks as strong at nearby rates as at its own.
    const auto is_as_strong = [&](const Candidate& other) {
      const double drift = sweep(candidate, other) * frames_per_span_;
      return drift >= 3 && drift <= 10 && distance(candidate, other) <= drift / 2 + 1 &&
             other.energy() * drift > 2 * kGhostMargin * candidate.energy();
    };
    const auto is_eclipsed_at = [&](std::uint32_t trial) {
      return energy_at(trial, candidate, all) == 0 && std::ranges::any_of(all, [&](const Candidate& other) {
               return other.peak.trial == trial && other.score > candidate.score;
             });
    };
    return {candidate, plan_.bank.integrate > 1 && std::ranges::none_of(all, is_as_strong),
            is_eclipsed_at(next_rate(candidate, -1)) || is_eclipsed_at(next_rate(candidate, 1)) ||
                is_beside_mask(candidate),
            is_receivers_dc(candidate)};
  }

  double ghost(std::span<const AcceptedPeak> signals, const Candidate& candidate) override {
    double amplitude = 0;
    for (const AcceptedPeak& signal : signals) {
      amplitude += std::sqrt(spill(signal, sweep(signal, candidate), distance(signal, candidate), windowed_));
      if (!windowed_ || !plan_.bank.conditioning.value().remove_dc) continue;
      // A frame's mean is taken before the window, so removing it turns the signal's sidelobe at DC into a tone.
      AcceptedPeak tone;
      tone.peak.sum = spill(signal, track(signal) / frames_per_span_, std::abs(place(signal)), false);
      tone.measure_sidelobes();
      amplitude += std::sqrt(spill(tone, track(candidate) / frames_per_span_, std::abs(place(candidate)), true));
    }
    return amplitude * amplitude;
  }

  /// What is left of a wandering DC offset once the mean is gone falls as the square of the frequency.
  std::string_view veto(const AcceptedPeak& signal, const SpanEvidence& evidence) override {
    constexpr double kReachBins = 6;
    const double bins = std::abs(place(signal));
    const bool is_wander = plan_.settings.flatten && bins <= kReachBins && track(signal) <= 3 * kReachBins &&
                           signal.energy() * bins * bins < kReachBins * evidence.span.dc_energy;
    return is_wander ? "dc" : "";
  }

  [[nodiscard]] bool is_near(const AcceptedPeak& signal, const Candidate& candidate) const override {
    return distance(signal, candidate) <= sweep(signal, candidate) * frames_per_span_ / 2 + plan_.bank.length / 8.0;
  }

  void describe(const AcceptedPeak& signal, std::span<const Candidate> all, const EpochContext& context,
                Detection& detection) const override {
    const double bin = place(signal) + offset_from_place(signal, all);
    const Passband& band = plan_.passband;
    detection.index = (plan_.span_start(signal.span) + plan_.bank.span_length() / 2) * plan_.decimation();
    const double rate = refine_trial(plan_.trials, rate_index(signal), energy_at(next_rate(signal, -1), signal, all),
                                     signal.energy(), energy_at(next_rate(signal, 1), signal, all));
    const double hz = context.center_frequency_hz + band.offset_hz + bin * band.sample_rate_hz / plan_.bank.length;
    const std::int64_t samples = plan_.bank.span_length() * plan_.decimation();
    const double span_s = static_cast<double>(samples) / plan_.stream.sample_rate_hz;
    detection.values = {rate, hz, hz - rate * span_s / 2};
    const double half_width_hz = (std::abs(rate) * span_s + 1 / span_s) / 2;
    detection.extent = {detection.index - samples / 2, samples, hz - half_width_hz, hz + half_width_hz};
  }

 private:
  /// The strongest cell may itself be this many bins of sweep from the true rate.
  static constexpr double kFocusedSweep = 3;

  [[nodiscard]] std::size_t rate_index(const Candidate& candidate) const {
    return phases_.oversample == 1 ? candidate.peak.trial : candidate.peak.trial % plan_.trials.size();
  }
  [[nodiscard]] double rate_of(const Candidate& candidate) const { return plan_.trials[rate_index(candidate)]; }

  /// The trial `steps` rates on, which tests the same frequencies. Past either end it is one that no peak has.
  [[nodiscard]] std::uint32_t next_rate(const Candidate& candidate, int steps) const {
    return rate_index(candidate) + steps < plan_.trials.size() ? candidate.peak.trial + steps : phases_.count();
  }

  /// The frequency that its cell tests, in bins.
  [[nodiscard]] double place(const Candidate& candidate) const {
    return static_cast<double>(signed_bin(candidate.peak.cell, plan_.bank.length)) +
           (phases_.oversample == 1 ? 0 : phases_.bin_offset(candidate.peak.trial));
  }

  /// In bins. With oversampling, the same rate's other row has the cells half a bin to either side.
  [[nodiscard]] double offset_from_place(const AcceptedPeak& signal, std::span<const Candidate> all) const {
    const double in_own_row = maximum_offset(signal.peak, signal.noise);
    if (phases_.oversample == 1) return in_own_row;
    const auto other = std::ranges::find_if(all, [&](const Candidate& one) {
      return rate_index(one) == rate_index(signal) && distance(one, signal) == 0.5;
    });
    if (other == all.end()) return std::clamp(in_own_row, -0.25, 0.25);
    const Peak& peak = other->peak;
    const bool is_above = std::remainder(place(*other) - place(signal), plan_.bank.length) > 0;
    const double below = (is_above ? peak.maximum_before : peak.maximum) - signal.noise;
    const double above = (is_above ? peak.maximum : peak.maximum_after) - signal.noise;
    // Noise can leave the far cell with nothing, which still says on which side the signal lies.
    const double least = signal.energy() / 100;
    return refine_trial(std::array{-0.5, 0.0, 0.5}, 1, std::max(below, least), signal.energy(), std::max(above, least));
  }

  /// The most energy that a signal puts `bins` away, at a rate that differs by a sweep of `in_frame` bins.
  [[nodiscard]] double spill(const AcceptedPeak& signal, double in_frame, double bins, bool windowed) const {
    const double in_span = in_frame * frames_per_span_;
    // A window makes the frame half as long in effect, and a clean signal's sidelobes fall far faster.
    const double focus = windowed ? 4 : 1;
    const double spread = std::max((signal.steady ? in_span : in_frame) / focus - kFocusedSweep, 1.0);
    // A plateau wider than the band lies on itself.
    const double folds = spread * focus > plan_.bank.length ? std::ceil(spread * focus / plan_.bank.length) : 1;
    const double plateau = std::numbers::pi * std::numbers::pi * signal.sidelobe_constant() * folds * folds / spread;
    const double beyond = bins - in_span / 2 - (windowed ? 2 : 1);
    const double clean = windowed && beyond > 1 ? signal.clean_sidelobes / std::pow(beyond, 4) : signal.clean_sidelobes;
    const double sidelobes = std::max(clean, signal.rough_sidelobes);
    const double power = beyond > 0 ? std::min(plateau, sidelobes / (beyond * beyond)) : plateau;
    return std::min(kGhostMargin * power, signal.energy());
  }

  /// The bins that the difference of two rates sweeps in one frame.
  [[nodiscard]] double sweep(const Candidate& a, const Candidate& b) const {
    return std::abs(rate_of(a) - rate_of(b)) * bins_per_rate_;
  }

  [[nodiscard]] double distance(double a, double b) const {
    const double apart = std::abs(a - b);
    return std::min(apart, plan_.bank.length - apart);
  }
  [[nodiscard]] double distance(const Candidate& a, const Candidate& b) const { return distance(place(a), place(b)); }

  /// The bins that a candidate's own rate sweeps in a span.
  [[nodiscard]] double track(const Candidate& candidate) const {
    return std::abs(rate_of(candidate)) * bins_per_rate_ * frames_per_span_;
  }

  [[nodiscard]] bool is_beside_mask(const Candidate& candidate) const {
    const double reach = track(candidate) / 2 + kGuardSteps + kReferenceSteps;
    return std::ranges::any_of(mask_edges_, [&](double edge) { return distance(place(candidate), edge) <= reach; });
  }

  /// Conditioning takes out DC only at a search's own centre, so a band may hold it as a tone.
  [[nodiscard]] bool is_receivers_dc(const Candidate& candidate) const {
    const Passband& band = plan_.passband;
    const double dc_bin = -band.offset_hz / band.sample_rate_hz * plan_.bank.length;
    return plan_.settings.remove_dc && band.offset_hz != 0 && track(candidate) <= kFocusedSweep &&
           std::abs(place(candidate) - dc_bin) < 1;
  }

  /// Of the same peak at another trial; 0 if that trial's list lacks it.
  [[nodiscard]] double energy_at(std::uint32_t trial, const Candidate& candidate,
                                 std::span<const Candidate> all) const {
    const auto found = std::ranges::find_if(
        all, [&](const Candidate& other) { return other.peak.trial == trial && distance(candidate, other) <= 2; });
    return found == all.end() ? 0 : found->energy();
  }

  const SearchPlan& plan_;
  const QuadraticPhases& phases_;
  double bins_per_rate_;
  double frames_per_span_;
  bool windowed_;
  /// The last bin before each change between masked and searched.
  std::vector<double> mask_edges_;
};

}  // namespace

std::unique_ptr<SignalModel> DriftSearch::model(const SearchPlan& plan) const {
  return std::make_unique<ChirpModel>(plan);
}

}  // namespace dechirp::drift
