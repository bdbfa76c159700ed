#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/detection/signal_model.hpp"

namespace dechirp {
namespace {

/// At a wrong rate a chirp is a plateau, as many bins wide as the error sweeps, with sidelobes beyond its edges.
class ChirpModel final : public SignalModel {
 public:
  explicit ChirpModel(const SearchPlan& plan)
      : plan_(plan),
        bins_per_rate_(std::pow(plan.bank.length / plan.passband.sample_rate_hz, 2)),
        frames_per_span_(static_cast<double>(plan.bank.span_length()) / plan.bank.length) {}

  [[nodiscard]] Signal accept(const Candidate& candidate, std::span<const Candidate> all) const override {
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
            is_eclipsed_at(candidate.peak.trial - 1) || is_eclipsed_at(candidate.peak.trial + 1)};
  }

  double ghost(std::span<const Signal> signals, const Candidate& candidate) override {
    double amplitude = 0;
    for (const Signal& signal : signals) {
      const double in_frame = sweep(signal, candidate);
      const double in_span = in_frame * frames_per_span_;
      const double sidelobes = signal.sidelobe_constant();
      const double spread = std::max((signal.steady ? in_span : in_frame) - kFocusedSweep, 1.0);
      // A plateau wider than the band lies on itself.
      const double folds = std::ceil(spread / plan_.bank.length);
      const double plateau = std::numbers::pi * std::numbers::pi * sidelobes * folds * folds / spread;
      const double beyond = distance(signal, candidate) - in_span / 2 - 1;
      const double power = beyond > 0 ? std::min(plateau, sidelobes / (beyond * beyond)) : plateau;
      amplitude += std::sqrt(std::min(kGhostMargin * power, signal.energy()));
    }
    return amplitude * amplitude;
  }

  [[nodiscard]] bool is_near(const Signal& signal, const Candidate& candidate) const override {
    return distance(signal, candidate) <= sweep(signal, candidate) * frames_per_span_ / 2 + plan_.bank.length / 8.0;
  }

  void describe(const Signal& signal, std::span<const Candidate> all, const EpochContext& context,
                Detection& detection) const override {
    const std::uint32_t trial = signal.peak.trial;
    const double bin =
        static_cast<double>(signed_bin(signal.peak.cell, plan_.bank.length)) + crest_offset(signal.peak, signal.noise);
    const Passband& band = plan_.passband;
    detection.index = (plan_.span_start(signal.span) + plan_.bank.span_length() / 2) * plan_.decimation();
    detection.signal =
        Chirp{refine_trial(plan_.trials, trial, energy_at(trial - 1, signal, all), signal.energy(),
                           energy_at(trial + 1, signal, all)),
              context.center_frequency_hz + band.offset_hz + bin * band.sample_rate_hz / plan_.bank.length};
  }

 private:
  /// The strongest cell may itself be this many bins of sweep from the true rate.
  static constexpr double kFocusedSweep = 3;

  /// The bins that the difference of two rates sweeps in one frame.
  [[nodiscard]] double sweep(const Candidate& a, const Candidate& b) const {
    return std::abs(plan_.trials[a.peak.trial] - plan_.trials[b.peak.trial]) * bins_per_rate_;
  }

  [[nodiscard]] double distance(const Candidate& a, const Candidate& b) const {
    const std::uint32_t apart = std::max(a.peak.cell, b.peak.cell) - std::min(a.peak.cell, b.peak.cell);
    return std::min(apart, plan_.bank.length - apart);
  }

  /// Of the same peak at another trial; 0 if that trial's list lacks it.
  [[nodiscard]] double energy_at(std::uint32_t trial, const Candidate& candidate,
                                 std::span<const Candidate> all) const {
    const auto found = std::ranges::find_if(
        all, [&](const Candidate& other) { return other.peak.trial == trial && distance(candidate, other) <= 2; });
    return found == all.end() ? 0 : found->energy();
  }

  const SearchPlan& plan_;
  double bins_per_rate_;
  double frames_per_span_;
};

}  // namespace

std::unique_ptr<SignalModel> make_chirp_model(const SearchPlan& plan) { return std::make_unique<ChirpModel>(plan); }

}  // namespace dechirp
