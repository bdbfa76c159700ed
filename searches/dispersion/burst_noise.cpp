#include "searches/dispersion/burst_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "signal/significance.hpp"

namespace dechirp::dispersion {
namespace {

constexpr std::uint32_t kWideCells = 8;
/// Of a frame. The finest planes have far more than an estimate needs.
constexpr std::uint32_t kMostMeasuredCells = 64;
constexpr double kKnownSums = 24;
constexpr double kNoiseMemoryS = 10;
constexpr double kLeastMemory = 256;
constexpr double kSkewnessFrames = 32;
/// A sum beyond this many variances may be a burst. It counts as so few that only frequent ones raise the estimate.
constexpr double kMostVariances = 9;
constexpr double kOutlierVariances = 3;
/// In standard errors of the estimate.
constexpr double kSignificantExcess = 2.5;

}  // namespace

/// Wilson and Hilferty's cube is too high for a sum of few powers, which a step of Newton's method mends.
double skewed_sigma(double sigma, double skewness) {
  constexpr double kFewPowers = 400;
  const double powers = 4 / (skewness * skewness);
  double sum = powers * std::pow(1 + skewness * sigma / 6 - skewness * skewness / 36, 3);
  if (powers < kFewPowers) {
    sum += (log_tail(powers, sum) - std::log(std::erfc(sigma / std::numbers::sqrt2) / 2)) / (1 - (powers - 1) / sum);
  }
  return (sum - powers) / std::sqrt(powers);
}

BurstNoise::BurstNoise(const BurstSearch& search, const LineBank& lines) {
  for (const LineTree* last = nullptr; const LineTree& tree : lines.trees) {
    const double sweep = tree.trials[tree.monitor.value()].sweep;
    const double frames_per_s = search.spectra_per_s / lines.spectra;
    const double sums_per_s = frames_per_s * std::min(lines.cells >> tree.level, kMostMeasuredCells) / kWideCells;
    const auto meter = [&](std::uint32_t cells) {
      // The model of the filter holds for widths up to the sweep.
      const double deviation = search.deviation(tree, {0, std::max<double>(std::abs(sweep), cells)}, cells);
      return Meter{deviation * deviation, std::max(kNoiseMemoryS * sums_per_s, kLeastMemory)};
    };
    if (last != nullptr) {
      monitors_.back().goes_on = last->level == tree.level && last->restores_common == tree.restores_common &&
                                 0 < monitors_.back().sweep && monitors_.back().sweep < sweep;
    }
    monitors_.push_back({.sweep = sweep, .narrow = meter(1), .wide = meter(kWideCells)});
    last = &tree;
  }
}

std::int64_t BurstNoise::memory_frames(const BurstSearch& search, const LineBank& lines) {
  const double fewest_cells = std::min(lines.cells >> (lines.levels() - 1), kMostMeasuredCells);
  return std::llround(std::max({kNoiseMemoryS * search.spectra_per_s / lines.spectra,
                                kLeastMemory * kWideCells / fewest_cells, kSkewnessFrames}));
}

void BurstNoise::add_skewness(double skewness) {
  skewness_ += (skewness - skewness_) / std::min(++frames_, kSkewnessFrames);
}

void BurstNoise::Meter::add(double sum, double valid) {
  count = std::min(count + valid, memory);
  double square = sum * sum / white / valid;
  if (const double variance = std::max(ratio, 1.0); square > kMostVariances * variance)
    square = kOutlierVariances * variance;
  ratio += (square - ratio) * valid / count;
}

double BurstNoise::Meter::excess() const {
  return count == 0 ? 1 : std::max(ratio - kSignificantExcess * std::sqrt(2 / count), 1.0);
}

void BurstNoise::add(std::size_t tree, std::span<const float> cells, double valid) {
  if (valid <= 0) return;
  Monitor& monitor = monitors_[tree];
  for (const float cell : cells.first(std::min<std::size_t>(cells.size(), kMostMeasuredCells))) {
    monitor.open_sum += cell;
    if (++monitor.open_cells < kWideCells) continue;
    monitor.narrow.add(cell, valid);
    monitor.wide.add(monitor.open_sum, valid);
    monitor.open_sum = monitor.open_cells = 0;
  }
}

/// Slow noise adds to the variance of a cell in proportion to the boxcar's width.
double BurstNoise::Monitor::excess(double width) const {
  const double least = std::min(narrow.excess(), wide.excess());
  return std::max(std::lerp(narrow.excess(), wide.excess(), (width - 1) / (kWideCells - 1)), least);
}

/// What a line takes from undispersed interference falls with its sweep.
double BurstNoise::scale(std::size_t tree, double sweep, double width) const {
  const Monitor& own = monitors_[tree];
  if (!own.goes_on || sweep <= own.sweep) return std::sqrt(own.excess(width));
  const Monitor& next = monitors_[tree + 1];
  const double way = (1 / own.sweep - 1 / sweep) / (1 / own.sweep - 1 / next.sweep);
  return std::sqrt(std::lerp(own.excess(width), next.excess(width), std::min(way, 1.0)));
}

double BurstNoise::cells_until_known(std::size_t tree) const {
  return kWideCells * (kKnownSums - monitors_[tree].wide.count);
}

}  // namespace dechirp::dispersion
