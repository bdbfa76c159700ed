#include "kernels/reference/noise.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

using Segments = std::array<double, kMaxSegments>;

/// Each segment's level with brief signals left out, and steady ones left in.
Segments steady_levels(const Conditioning& plan, const Witnesses<double>& witnesses) {
  Segments steady{};
  std::array<double, kNoiseFrames> values{};
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    for (std::size_t f = 0; f < witnesses.count; ++f) values[f] = witnesses.levels[f][s];
    steady[s] = robust_mean({values.data(), witnesses.count}, plan.segment_sigma);
  }
  return steady;
}

/// The steady levels with narrow signals left out too. A segment with no measured neighbour gets the band's level.
/// Too low a level makes false alarms and too high a one costs only a little sensitivity, so doubt goes upwards.
Segments smooth_bandpass(const Conditioning& plan, const Segments& steady, double sigma, double floor) {
  const std::uint32_t segments = plan.segments();
  const std::uint32_t reach = plan.flatten_reach;
  const auto level_of = [&](std::uint32_t first, std::uint32_t count) {
    Segments values;
    const std::uint32_t before_wrap = std::min(count, segments - first);
    std::copy_n(steady.begin() + first, before_wrap, values.begin());
    std::copy_n(steady.begin(), count - before_wrap, values.begin() + before_wrap);
    return robust_mean({values.data(), count}, sigma);
  };
  const auto below = [&](std::uint32_t s) { return (s + segments - reach) % segments; };
  const double whole_band = level_of(0, segments);
  Segments smooth{};
  for (std::uint32_t s = 0; s < segments; ++s) {
    const std::uint32_t first = s - std::min(s, reach);
    const std::uint32_t count = std::min(segments, s + reach + 1) - first;
    double local = reach == 0 ? 0 : level_of(first, count);
    // The bandpass may or may not run on around the band's ends.
    if (count < 2 * reach + 1) local = std::max(local, level_of(below(s), 2 * reach + 1));
    smooth[s] = local > 0 ? local : whole_band;
  }
  Segments bandpass{};
  double sum = 0;
  for (std::uint32_t s = 0; s < segments; ++s) {
    const double bulge = smooth[s] / smooth[below(s)] * (smooth[s] / smooth[(s + reach) % segments]);
    sum += bandpass[s] = smooth[s] * std::pow(std::clamp<double>(bulge, 1, kLargestBulge), kBulgePower);
  }
  const double least = std::max<double>(floor, kLeakageFloor * sum / segments);
  for (std::uint32_t s = 0; s < segments; ++s) bandpass[s] = std::max(bandpass[s], least);
  return bandpass;
}

/// How far the whole band has jumped in this frame, or 1 if chance explains it. Without this a step in gain, or the
/// splatter of a burst, would put every cell above threshold until the estimate had followed.
double sudden_change(const BankPlan& bank, const FrameLevels<double>& frame, const Segments& steady) {
  const Conditioning& plan = bank.conditioning.value();
  Segments ratios{};
  std::size_t count = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    if (steady[s] > 0 && frame.levels[s] > 0) ratios[count++] = frame.levels[s] / std::max(steady[s], frame.floor);
  }
  if (count == 0) return 1;
  return counted_change(bank, robust_mean({ratios.data(), count}, plan.segment_sigma), count, frame.weight);
}

/// A filter's output gathers the whole band, steady signals included.
double filtered_level(const Conditioning& plan, const Segments& steady, const Segments& bandpass, double floor) {
  double level = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    level += plan.segment_share[s] * (steady[s] > 0 ? std::max(steady[s], floor) / bandpass[s] : 1);
  }
  return level;
}

}  // namespace

double robust_mean(std::span<double> values, double sigma) {
  values = {values.begin(), std::remove(values.begin(), values.end(), 0.0)};
  if (values.empty()) return 0;
  std::ranges::sort(values);
  const double median = values[(values.size() - 1) / 2];
  const double full = std::exp(kFullWeightSigmas * sigma);
  const double none = std::exp(kNoWeightSigmas * sigma);
  double sum = 0;
  double weights = 0;
  for (const double value : values) {
    const double factor = std::max(value, median) / std::min(value, median);
    const double weight = std::clamp<double>((none - factor) / (none - full), 0, 1);
    sum += weight * value;
    weights += weight;
  }
  return sum / weights;
}

NoiseEstimate<double> estimate_noise(const BankPlan& bank, std::span<const FrameLevels<double>* const> frames) {
  const Conditioning& plan = bank.conditioning.value();
  const FrameLevels<double>& current = *frames.back();
  const Witnesses<double> witnesses(plan, frames);
  if (witnesses.count == 0) return {};

  const Segments steady = steady_levels(plan, witnesses);
  NoiseEstimate<double> estimate{smooth_bandpass(plan, steady, witnesses.band_sigma, current.floor), 1,
                                 static_cast<float>(witnesses.evidence)};
  if (!plan.segment_share.empty()) estimate.remainder = filtered_level(plan, steady, estimate.bandpass, current.floor);
  // In a series a sudden rise is the very thing sought.
  if (bank.circular) estimate.remainder *= sudden_change(bank, current, steady);
  return estimate;
}

}  // namespace dechirp
