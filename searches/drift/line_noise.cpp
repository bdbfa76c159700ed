#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/planning/chances.hpp"
#include "searches/drift/drift_lines.hpp"
#include "signal/significance.hpp"
#include "signal/solve.hpp"

namespace dechirp::drift {
namespace {

/// A sum of more is as good as Gaussian.
constexpr double kMostPowers = 1e6;
/// The share of the chances counted here that noise was measured to take, over spans of 16 to 1000 spectra.
constexpr double kDistinct = 0.8;

/// What a tree's trials add to the chances of each cell. A boxcar has two edges and a slope, each of which moves by
/// steps that change a share of its cells.
double chances_of(const LineTree& tree, double height) {
  std::vector<double> sweeps;
  sweeps.reserve(tree.trials.size());
  for (const LineTrial& trial : tree.trials) sweeps.push_back(trial.sweep);
  const std::map<double, double> gaps = trial_gaps(sweeps);
  double chances = 0;
  for (std::uint32_t narrower = 0; const std::uint32_t width : kLineWidths) {
    const auto novelty = [&](double cells) { return std::min(rough_novelty(cells / 2 / width, height), 1.0); };
    double trials = 1;
    for (const auto& [gap, count] : gaps) trials += count * novelty(gap);
    chances += trials * novelty(1) * novelty(width - std::exchange(narrower, width));
  }
  return chances;
}

}  // namespace

double LineNoise::log_chance(double sigma) const { return log_tail(powers, powers + sigma * std::sqrt(powers)); }

double LineNoise::sigma_at(double log_chance) const {
  return solve_falling(1.0, [&](double sigma) { return this->log_chance(sigma) - log_chance; });
}

double log_chance_for_rate(const SearchPlan& plan, const LineBank& lines, const DriftLines& search) {
  const double per_span = plan.settings.false_alarms_per_hour * lines.spectra * search.spectrum_s / 3600;
  const double usable = std::max(static_cast<double>(std::ranges::count(lines.usable, 1)), 1.0);
  // The chances depend on the threshold, but so weakly that this settles at once.
  double log_chance = -20;
  for (int round = 0; round < 3; ++round) {
    const double height = std::pow(LineNoise{kMostPowers}.sigma_at(log_chance), 2);
    double chances = 0;
    for (const LineTree& tree : lines.trees) {
      // A line that leaves the band gathers less noise, and all but never reaches the threshold.
      const double cells = std::ldexp(usable, -static_cast<int>(tree.level));
      const double sweep = (std::abs(tree.trials.front().sweep) + std::abs(tree.trials.back().sweep)) / 2;
      chances += std::max(cells - 0.9 * sweep, 0.02 * cells) * chances_of(tree, height);
    }
    log_chance = std::clamp(std::log(per_span / (kDistinct * chances)), -200.0, -3.0);
  }
  return log_chance;
}

double log_chance_for_level(double threshold_db, double powers, std::uint32_t rows) {
  return log_tail(powers * rows, powers * rows * std::pow(10, threshold_db / 10));
}

LineNoise line_noise(const LineBank& lines, const LineFrame& frame, std::uint32_t level, std::uint32_t width) {
  const double channels = width << level;
  // A window makes neighbouring channels alike, and that falls off about as a Gaussian does.
  double excess = 1;
  for (int apart = 1; apart < std::min(channels, 4.0); ++apart)
    excess += 2 * (1 - apart / channels) * std::pow(frame.correlation, apart * apart);
  // Each spectrum has had its tile's mean taken out.
  const double tile = std::min(std::get<SmoothBandpass>(lines.plane).tile, lines.channels);
  const double kept = std::max(1 - channels / tile, 0.5);
  const double rows = std::max(lines.spectra * double{frame.valid - frame.excised}, 1.0);
  const double powers = 4 / std::pow(std::max(double{frame.skewness}, 1e-3), 2) * rows * channels / excess;
  return {std::min(powers, kMostPowers), std::sqrt(width * excess * kept)};
}

}  // namespace dechirp::drift
