#include "searches/dispersion/burst_noise.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp::dispersion {
namespace {

constexpr double kNoiseMemoryS = 10;
constexpr double kLeastMemory = 256;
/// A burst counts as no more than this many variances.
constexpr double kMostVariances = 9;
/// In standard errors of the estimate.
constexpr double kSignificantExcess = 2.5;

}  // namespace

TreeNoise::TreeNoise(const BurstSearch& search, const LineTree& tree) {
  const LineTrial& monitor = tree.trials[tree.monitor.value()];
  const double sums_per_s = std::ldexp(search.spectra_per_s, -static_cast<int>(tree.level)) / kWide;
  const double memory = std::max(kNoiseMemoryS * sums_per_s, kLeastMemory);
  // The model of the filter holds for widths up to the sweep.
  const auto white = [&](std::uint32_t cells) {
    return std::pow(search.deviation(tree, {0, std::max<double>(std::abs(monitor.sweep), cells)}, cells), 2);
  };
  narrow_ = {white(1), memory};
  wide_ = {white(kWide), memory};
}

void TreeNoise::Meter::add(double sum, double valid) {
  count = std::min(count + valid, memory);
  const double square = std::min(sum * sum / white / valid, kMostVariances * std::max(ratio, 1.0));
  ratio += (square - ratio) * valid / count;
}

double TreeNoise::Meter::excess() const {
  return count == 0 ? 1 : std::max(ratio / (1 + kSignificantExcess * std::sqrt(2 / count)), 1.0);
}

void TreeNoise::add(std::span<const float> cells, double valid) {
  if (valid <= 0) return;
  for (const float cell : cells) {
    open_sum_ += cell;
    if (++open_cells_ < kWide) continue;
    narrow_.add(cell, valid);
    wide_.add(open_sum_, valid);
    open_sum_ = open_cells_ = 0;
  }
}

/// Slow noise adds to the variance of a cell in proportion to the boxcar's width.
double TreeNoise::scale(std::uint32_t cells) const {
  const double narrow = narrow_.excess();
  const double wide = wide_.excess();
  return std::sqrt(std::max(std::lerp(narrow, wide, (cells - 1.0) / (kWide - 1)), std::min(narrow, wide)));
}

}  // namespace dechirp::dispersion
