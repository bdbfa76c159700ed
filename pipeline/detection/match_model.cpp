#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/detection/signal_model.hpp"
#include "pipeline/planning/ambiguity.hpp"

namespace dechirp {
namespace {

/// An upper bound on one cut through the ambiguity function.
struct Envelope {
  std::int64_t ridge = 0;
  /// The most power at a distance from the ridge that takes this many bits, or further.
  std::array<float, 27> beyond{};
};

/// A replica can be anything, so its ghosts are worked out from it, each cut when it is first needed.
class MatchModel final : public SignalModel {
 public:
  explicit MatchModel(const SearchPlan& plan)
      : plan_(plan), ambiguity_(plan), step_hz_(plan.passband.sample_rate_hz / (2.0 * plan.replica_samples)) {}

  /// Codes leak into each other at scattered lags that seldom coincide, so the largest ghost counts and not the sum.
  double ghost(std::span<const Signal> signals, const Candidate& candidate) override {
    double largest = 0;
    for (const Signal& signal : signals) {
      const std::int64_t lag = candidate.start() - signal.start();
      if (!plan_.bank.circular && std::abs(lag) > plan_.replica_samples + plan_.lead) continue;
      const double steps = (doppler_hz(signal) - doppler_hz(candidate)) / step_hz_;
      double share = 0;
      for (std::int64_t near = std::llround(steps) - 1; near <= std::llround(steps) + 1; ++near) {
        share = std::max(share, leak(signal, candidate, near, lag));
      }
      // A data bit or a gap cuts the signal short, which spreads it in Doppler at its own lag.
      if (replica(signal) == replica(candidate)) {
        share = std::max(share, leak(signal, candidate, 0, lag) * std::min(1.0, 8 / (steps * steps)));
      }
      // The worst lag of another code is an extreme already.
      const double margin = replica(signal) == replica(candidate) ? kGhostMargin : 1.5;
      largest = std::max(largest, signal.energy() * std::min(margin * share, 1.0));
    }
    return largest;
  }

  [[nodiscard]] bool is_near(const Signal& signal, const Candidate& candidate) const override {
    return replica(signal) == replica(candidate) &&
           std::abs(candidate.start() - signal.start()) <= std::int64_t{plan_.replica_samples};
  }

  void describe(const Signal& signal, std::span<const Candidate> all, const EpochContext& context,
                Detection& detection) const override {
    const auto replicas = static_cast<std::uint32_t>(plan_.replicas.size());
    const std::uint32_t trial = signal.peak.trial;
    const auto power_at = [&](std::uint32_t other_trial) {
      const auto found = std::ranges::find_if(all, [&](const Candidate& other) {
        return other.peak.trial == other_trial && other.start() == signal.start();
      });
      return found == all.end() ? 0 : found->energy();
    };
    const std::int64_t decimation = plan_.decimation();
    const double cell = signal.peak.cell + crest_offset(signal.peak, signal.noise);
    detection.index = plan_.span_start(signal.span) * decimation + std::llround(cell * static_cast<double>(decimation));
    detection.signal =
        Match{plan_.replicas[replica(signal)], refine_trial(plan_.trials, trial / replicas, power_at(trial - replicas),
                                                            signal.energy(), power_at(trial + replicas))};
    if (plan_.bank.circular) return;
    const auto start = static_cast<double>(signal.start());
    detection.valid_fraction = valid_share(plan_, context.timeline, signal, start, start + plan_.replica_samples);
  }

 private:
  static constexpr std::size_t kMaxEnvelopes = 1U << 17U;

  [[nodiscard]] std::size_t replica(const Candidate& candidate) const {
    return candidate.peak.trial % plan_.replicas.size();
  }
  [[nodiscard]] double doppler_hz(const Candidate& candidate) const {
    return plan_.trials[candidate.peak.trial / plan_.replicas.size()];
  }

  /// The bits in the distance between two lags, which wrap, less the cell that rounding to the grid can add.
  [[nodiscard]] std::size_t distance_bits(std::int64_t a, std::int64_t b, std::int64_t slack) const {
    const std::int64_t apart = std::abs(a - b) % plan_.bank.length;
    return std::bit_width<std::uint64_t>(std::max<std::int64_t>(std::min(apart, plan_.bank.length - apart) - slack, 0));
  }

  double leak(const Signal& signal, const Candidate& candidate, std::int64_t steps, std::int64_t lag) {
    if (envelopes_.size() == kMaxEnvelopes) envelopes_.clear();
    const auto [entry, is_new] = envelopes_.try_emplace({replica(signal), replica(candidate), steps});
    Envelope& envelope = entry->second;
    if (is_new) {
      const std::vector<float> powers =
          ambiguity_.powers(replica(signal), replica(candidate), static_cast<double>(steps) * step_hz_);
      envelope.ridge = std::ranges::max_element(powers) - powers.begin();
      for (std::int64_t n = 0; n < std::ssize(powers); ++n) {
        float& bound = envelope.beyond[distance_bits(n, envelope.ridge, 0)];
        bound = std::max(bound, powers[n]);
      }
      for (std::size_t bits = envelope.beyond.size() - 1; bits > 0; --bits) {
        envelope.beyond[bits - 1] = std::max(envelope.beyond[bits - 1], envelope.beyond[bits]);
      }
    }
    // A replica that fills the band has nulls at whole lags, and between them the sidelobes of a sinc.
    const std::size_t bits = distance_bits(lag, envelope.ridge, 1);
    return std::max<double>(envelope.beyond[bits], envelope.beyond[0] * std::ldexp(0.4, -2 * static_cast<int>(bits)));
  }

  const SearchPlan& plan_;
  Ambiguity ambiguity_;
  double step_hz_;
  /// By the signal's replica, the filter's, and the steps of Doppler shift between them.
  std::map<std::tuple<std::size_t, std::size_t, std::int64_t>, Envelope> envelopes_;
};

}  // namespace

std::unique_ptr<SignalModel> make_match_model(const SearchPlan& plan) { return std::make_unique<MatchModel>(plan); }

}  // namespace dechirp
