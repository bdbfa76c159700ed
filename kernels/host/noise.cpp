#include "kernels/host/noise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dechirp {
namespace {

template <class Real>
using Segments = std::array<Real, kMaxSegments>;

/// Of positive values. For so few, counting with vectors beats a selection, which branches on every comparison.
template <class Real>
Real lower_median(std::span<const Real> values) {
  Real median = 0;
  Real too_high = std::numeric_limits<Real>::infinity();
  for (const Real value : values) {
    if (std::min(value - median, too_high - value) <= 0) continue;
    std::uint32_t below = 0;
    for (const Real other : values) below += other < value ? 1 : 0;
    (2 * below < values.size() ? median : too_high) = value;
  }
  return median;
}

/// Each segment's level with brief signals left out, and steady ones left in.
template <class Real>
Segments<Real> steady_levels(const Conditioning& plan, std::span<const FrameLevels<Real>* const> frames) {
  Segments<Real> steady{};
  std::array<Real, kNoiseFrames> values{};
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    for (std::size_t f = 0; f < frames.size(); ++f) values[f] = frames[f]->levels[s];
    steady[s] = robust_mean<Real>({values.data(), frames.size()}, plan.segment_sigma);
  }
  return steady;
}

/// The steady levels with narrow signals left out too. A segment with no measured neighbour gets the band's level.
/// Too low a level makes false alarms and too high a one costs only a little sensitivity, so doubt goes upwards.
template <class Real>
Segments<Real> smooth_bandpass(const Conditioning& plan, const Segments<Real>& steady, Real sigma, Real floor) {
  const std::uint32_t segments = plan.segments();
  const std::uint32_t reach = plan.flatten_reach;
  const auto level_of = [&](std::uint32_t first, std::uint32_t count) {
    Segments<Real> values;
    const std::uint32_t before_wrap = std::min(count, segments - first);
    std::copy_n(steady.begin() + first, before_wrap, values.begin());
    std::copy_n(steady.begin(), count - before_wrap, values.begin() + before_wrap);
    return robust_mean<Real>({values.data(), count}, sigma);
  };
  const auto below = [&](std::uint32_t s) { return (s + segments - reach) % segments; };
  const Real whole_band = level_of(0, segments);
  Segments<Real> smooth{};
  for (std::uint32_t s = 0; s < segments; ++s) {
    const std::uint32_t first = s - std::min(s, reach);
    const std::uint32_t count = std::min(segments, s + reach + 1) - first;
    Real local = reach == 0 ? 0 : level_of(first, count);
    // The bandpass may or may not run on around the band's ends.
    if (count < 2 * reach + 1) local = std::max(local, level_of(below(s), 2 * reach + 1));
    smooth[s] = local > 0 ? local : whole_band;
  }
  Segments<Real> bandpass{};
  Real sum = 0;
  for (std::uint32_t s = 0; s < segments; ++s) {
    const Real bulge = smooth[s] / smooth[below(s)] * (smooth[s] / smooth[(s + reach) % segments]);
    sum += bandpass[s] = smooth[s] * std::pow(std::clamp<Real>(bulge, 1, kLargestBulge), Real{kBulgePower});
  }
  const Real least = std::max<Real>(floor, kLeakageFloor * sum / segments);
  for (std::uint32_t s = 0; s < segments; ++s) bandpass[s] = std::max(bandpass[s], least);
  return bandpass;
}

/// How far the whole band has jumped in this frame, or 1 if chance explains it. Without this a step in gain, or the
/// splatter of a burst, would put every cell above threshold until the estimate had followed.
template <class Real>
Real sudden_rise(const Conditioning& plan, const FrameLevels<Real>& frame, const Segments<Real>& steady) {
  Segments<Real> ratios{};
  std::size_t count = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    if (steady[s] > 0 && frame.levels[s] > 0) ratios[count++] = frame.levels[s] / std::max(steady[s], frame.floor);
  }
  if (count == 0) return 1;
  const Real ratio = robust_mean<Real>({ratios.data(), count}, plan.segment_sigma);
  const Real chance = 1 + 5 * plan.segment_sigma / std::sqrt(static_cast<Real>(count));
  return std::max<Real>(1, std::min(ratio, 1 + 4 * (ratio - chance)));
}

/// A filter's output gathers the whole band, steady signals included.
template <class Real>
Real filtered_level(const Conditioning& plan, const Segments<Real>& steady, const Segments<Real>& bandpass,
                    Real floor) {
  Real level = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    level += plan.segment_share[s] * (steady[s] > 0 ? std::max(steady[s], floor) / bandpass[s] : 1);
  }
  return level;
}

}  // namespace

template <class Real>
Real robust_mean(std::span<Real> values, Real sigma) {
  values = {values.begin(), std::remove(values.begin(), values.end(), Real{0})};
  if (values.empty()) return 0;
  const Real median = lower_median<Real>(values);
  const Real full = std::exp(Real{3.5} * sigma);
  const Real none = std::exp(5 * sigma);
  Real sum = 0;
  Real weights = 0;
  for (const Real value : values) {
    const Real factor = std::max(value, median) / std::min(value, median);
    const Real weight = std::clamp<Real>((none - factor) / (none - full), 0, 1);
    sum += weight * value;
    weights += weight;
  }
  return sum / weights;
}

template <class Real>
NoiseEstimate<Real> estimate_noise(const BankPlan& bank, std::span<const FrameLevels<Real>* const> frames) {
  const Conditioning& plan = bank.conditioning.value();
  const FrameLevels<Real>& current = *frames.back();
  Real best = 0;
  for (const auto* frame : frames) best = std::max(best, frame->weight);
  if (best == 0) return {};

  std::array<const FrameLevels<Real>*, kNoiseFrames> members{};
  std::size_t count = 0;
  Real weights = 0;
  for (const auto* frame : frames) {
    if (frame->weight < Real{kLeastWeight} * best) continue;
    members[count++] = frame;
    weights += frame->weight;
  }
  const Real evidence = best + (weights - best) * plan.frame_novelty;
  const Segments<Real> steady = steady_levels<Real>(plan, {members.data(), count});
  const Real sigma = std::max<Real>(kLeastBandSigma, plan.segment_sigma / std::sqrt(std::max<Real>(evidence, 1)));

  NoiseEstimate<Real> estimate{smooth_bandpass(plan, steady, sigma, current.floor), 1, static_cast<float>(evidence)};
  if (!plan.segment_share.empty()) estimate.remainder = filtered_level(plan, steady, estimate.bandpass, current.floor);
  // In a series a sudden rise is the very thing sought.
  if (bank.circular) estimate.remainder *= sudden_rise(plan, current, steady);
  return estimate;
}

template float robust_mean(std::span<float>, float);
template double robust_mean(std::span<double>, double);
template NoiseEstimate<float> estimate_noise(const BankPlan&, std::span<const FrameLevels<float>* const>);
template NoiseEstimate<double> estimate_noise(const BankPlan&, std::span<const FrameLevels<double>* const>);

}  // namespace dechirp
