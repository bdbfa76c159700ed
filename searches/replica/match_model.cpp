#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "kernels/host/arithmetic.hpp"
#include "searches/replica/ambiguity.hpp"
#include "searches/replica/replica.hpp"

namespace dechirp::replica {
namespace {

/// One cut through the ambiguity function, at one Doppler shift.
struct Cut {
  std::int64_t ridge = 0;
  /// The most power at a distance from the ridge that takes this many bits, or further.
  std::array<float, 27> beyond{};
  /// Between two different replicas, the power at each lag.
  std::vector<float> powers;
};

/// A replica can be anything, so its ghosts are worked out from it, each cut when it is first needed.
class MatchModel final : public SignalModel {
 public:
  explicit MatchModel(const SearchPlan& plan)
      : plan_(plan), ambiguity_(plan), step_hz_(plan.passband.sample_rate_hz / (2.0 * plan.signal_samples)) {}

  /// Codes leak into each other at scattered lags that seldom coincide, so the largest ghost counts and not the sum.
  double ghost(std::span<const AcceptedPeak> signals, const Candidate& candidate) override {
    double largest = 0;
    for (const AcceptedPeak& signal : signals) {
      const std::int64_t lag = candidate.start() - signal.start();
      if (!plan_.bank.circular && std::abs(lag) > plan_.signal_samples + plan_.lead) continue;
      const double steps = (doppler_hz(signal) - doppler_hz(candidate)) / step_hz_;
      double share = 0;
      for (std::int64_t near = std::llround(steps) - 1; near <= std::llround(steps) + 1; ++near) {
        share = std::max(share, leak(signal, candidate, near, lag));
      }
      // A data bit or a gap cuts the signal short, which spreads it in Doppler at its own lag.
      if (replica(signal) == replica(candidate)) {
        share = std::max(share, leak(signal, candidate, 0, lag) * std::min(1.0, 8 / (steps * steps)));
      }
      share = std::max(share, excision_leak(signal, candidate, lag));
      largest =
          std::max(largest, signal.energy() * signal.gain_in_frame_of(candidate) * std::min(kGhostMargin * share, 1.0));
    }
    return largest;
  }

  std::string_view veto(const AcceptedPeak& signal, const SpanEvidence& evidence) override {
    if (evidence.profile && is_partial(signal, *evidence.profile)) return "partial";
    const auto before = latest_spans_.find(replica(signal));
    const bool is_new = before == latest_spans_.end() || before->second + 1 < signal.span;
    if (is_new && is_unsteady(signal, evidence.span)) return "unsteady";
    latest_spans_[replica(signal)] = signal.span;
    return {};
  }

  double take_extra_work() override { return kCutWork * std::exchange(new_cuts_, 0); }

  [[nodiscard]] bool is_near(const AcceptedPeak& signal, const Candidate& candidate) const override {
    return replica(signal) == replica(candidate) &&
           std::abs(candidate.start() - signal.start()) <= std::int64_t{plan_.signal_samples} / kNearWidths;
  }

  void describe(const AcceptedPeak& signal, std::span<const Candidate> all, const EpochContext& context,
                Detection& detection) const override {
    const auto replicas = static_cast<std::uint32_t>(plan_.labels.size());
    const std::uint32_t trial = signal.peak.trial;
    const auto power_at = [&](std::uint32_t other_trial) {
      const auto found = std::ranges::find_if(all, [&](const Candidate& other) {
        return other.peak.trial == other_trial && other.start() == signal.start();
      });
      return found == all.end() ? 0 : found->energy();
    };
    const std::int64_t decimation = plan_.decimation();
    const double cell = signal.peak.cell + maximum_offset(signal.peak, signal.noise);
    detection.index = plan_.span_start(signal.span) * decimation + std::llround(cell * static_cast<double>(decimation));
    detection.values = {plan_.labels[replica(signal)],
                        refine_trial(plan_.trials, trial / replicas, power_at(trial - replicas), signal.energy(),
                                     power_at(trial + replicas))};
    detection.extent = {detection.index, plan_.signal_samples * decimation};
    if (plan_.bank.circular) return;
    const auto start = static_cast<double>(signal.start());
    detection.valid_fraction = valid_share(plan_, context.timeline, signal, start, start + plan_.signal_samples);
  }

 private:
  static constexpr std::size_t kMaxCutBytes = 32U << 20U;
  /// For a frame of a few thousand points. A longer frame's span may take as much longer.
  static constexpr double kCutWork = 1500;

  /// A notch takes the same share of every trial, and gives it to the lags around the peak, and to other replicas. So
  /// does the fading of a periodic frame's ends.
  [[nodiscard]] double excision_leak(const AcceptedPeak& signal, const Candidate& candidate, std::int64_t lag) const {
    constexpr double kChanceHigh = 8;
    const std::optional<Excision>& excision = plan_.bank.excision;
    const double faded = excision && plan_.bank.circular ? 1 - excision->unfaded_share(plan_.bank.length) : 0;
    const double scattered = kChanceHigh * (signal.excised + faded) / std::max(plan_.signal_samples, kMaxSegments);
    if (replica(signal) != replica(candidate)) return scattered;
    const double cells = std::ldexp(0.5, static_cast<int>(distance_bits(lag, 0, 1)));
    const double ringing = kExcisionSidelobes * signal.excised / (cells * cells);
    return std::max(scattered, std::min(ringing, std::pow(2 * signal.excised, 2)));
  }

  /// An echo of an even replica that is wholly in the band adds the same power to each quarter of its duration.
  [[nodiscard]] bool is_partial(const AcceptedPeak& signal, const FrameProfile& profile) const {
    constexpr double kLoudQuarter = 1.6;
    const double duration = plan_.signal_samples;
    const bool is_even = plan_.briefest_signal_samples > 0.7 * duration && !plan_.settings.band &&
                         plan_.settings.mask_hz.empty() && signal.valid_fraction > 0.99 && signal.excised < 0.1;
    if (!is_even || duration < 8 * profile.part_cells()) return false;
    const FrameProfile::Stretch echo = profile.touching(signal.peak.cell, signal.peak.cell + duration);
    const double least = 1 + 0.4 * signal.energy() / (signal.noise * duration) - 3 * profile.sigma(echo.size() / 4.0);
    std::array<double, 4> quarters{};
    for (std::int64_t i = 0; i < 4; ++i) quarters[i] = profile.mean(echo.quarter(i));
    std::ranges::sort(quarters);
    // A ripple in the gain leaves quarters empty too, but makes none much louder than the rest.
    return quarters[1] < least && quarters[3] > kLoudQuarter * quarters[1];
  }

  /// A few frames of the span were loud, by just what the code would add if it lay in them alone.
  [[nodiscard]] bool is_unsteady(const AcceptedPeak& signal, const Span& span) const {
    const double energy = span.loud_shares * plan_.bank.length;
    return 3 * span.loud_frames <= span.cell_powers && signal.energy() > 0.3 * energy && signal.energy() < 2.5 * energy;
  }

  [[nodiscard]] std::size_t replica(const Candidate& candidate) const {
    return candidate.peak.trial % plan_.labels.size();
  }
  [[nodiscard]] double doppler_hz(const Candidate& candidate) const {
    return plan_.trials[candidate.peak.trial / plan_.labels.size()];
  }

  /// The bits in the distance between two lags, which wrap, less the cell that rounding to the grid can add.
  [[nodiscard]] std::size_t distance_bits(std::int64_t a, std::int64_t b, std::int64_t slack) const {
    const std::int64_t apart = std::abs(a - b) % plan_.bank.length;
    return std::bit_width<std::uint64_t>(std::max<std::int64_t>(std::min(apart, plan_.bank.length - apart) - slack, 0));
  }

  const Cut& cut(std::size_t signal, std::size_t filter, std::int64_t steps) {
    if (cut_bytes_ > kMaxCutBytes) {
      cuts_.clear();
      cut_bytes_ = 0;
    }
    const auto [entry, is_new] = cuts_.try_emplace({signal, filter, steps});
    Cut& made = entry->second;
    if (!is_new) return made;
    ++new_cuts_;
    std::vector<float> powers = ambiguity_.powers(signal, filter, static_cast<double>(steps) * step_hz_);
    made.ridge = std::ranges::max_element(powers) - powers.begin();
    for (std::int64_t n = 0; n < std::ssize(powers); ++n) {
      float& bound = made.beyond[distance_bits(n, made.ridge, 0)];
      bound = std::max(bound, powers[n]);
    }
    for (std::size_t bits = made.beyond.size() - 1; bits > 0; --bits) {
      made.beyond[bits - 1] = std::max(made.beyond[bits - 1], made.beyond[bits]);
    }
    if (signal != filter) made.powers = std::move(powers);
    cut_bytes_ += sizeof made + made.powers.size() * sizeof(float);
    return made;
  }

  /// The share of a signal's energy that can reach a candidate, `steps` of Doppler shift and `lag` cells away.
  double leak(const AcceptedPeak& signal, const Candidate& candidate, std::int64_t steps, std::int64_t lag) {
    const Cut& known = cut(replica(signal), replica(candidate), steps);
    const std::size_t bits = distance_bits(lag, known.ridge, 1);
    // A replica that fills the band has nulls at whole lags, and between them the sidelobes of a sinc.
    const double bound =
        std::max<double>(known.beyond[bits], known.beyond[0] * std::ldexp(0.4, -2 * static_cast<int>(bits)));
    if (known.powers.empty()) return bound;
    // Only a few lags of another code reach the bound. A data bit can move them, which matters once they are strong
    // enough to pass the threshold by themselves.
    double share = bound * std::clamp(2 * bound * signal.energy() / candidate.threshold - 0.5, 0.0, 1.0);
    // The largest of three lags, in each of three cuts, needs no further margin.
    const std::int64_t length = plan_.bank.length;
    for (std::int64_t near = lag - 1; near <= lag + 1; ++near) {
      share = std::max<double>(share, known.powers[(near % length + length) % length] / kGhostMargin);
    }
    return share;
  }

  const SearchPlan& plan_;
  Ambiguity ambiguity_;
  double step_hz_;
  /// By the signal's replica, the filter's, and the steps of Doppler shift between them.
  std::map<std::tuple<std::size_t, std::size_t, std::int64_t>, Cut> cuts_;
  std::size_t cut_bytes_ = 0;
  double new_cuts_ = 0;
  /// By replica, of the signals that passed the vetoes.
  std::map<std::size_t, std::int64_t> latest_spans_;
};

}  // namespace

std::unique_ptr<SignalModel> ReplicaSearch::model(const SearchPlan& plan) const {
  return std::make_unique<MatchModel>(plan);
}

}  // namespace dechirp::replica
