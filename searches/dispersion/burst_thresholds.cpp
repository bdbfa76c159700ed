#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "pipeline/planning/chances.hpp"
#include "pipeline/planning/channels.hpp"
#include "searches/dispersion/burst_plan.hpp"
#include "searches/dispersion/wide_band.hpp"
#include "signal/solve.hpp"

namespace dechirp::dispersion {
namespace {

/// Boxcars of one width in one level, whose trials lie about the same number of cells apart.
struct Alike {
  std::size_t boxcar = 0;
  /// 0 for the first trial of a tree, which has no neighbour.
  double gap = 0;
  auto operator<=>(const Alike&) const = default;
};

/// How many there are in a second.
std::map<Alike, double> count_boxcars(const BurstSearch& search, const LineBank& lines) {
  std::map<Alike, double> counts;
  for (const LineTree& tree : lines.trees) {
    if (tree.trials.front().index == kGuardTrial) continue;
    const double cells_per_s = std::ldexp(search.spectra_per_s, -static_cast<int>(tree.level));
    for (std::size_t t = 0; t < tree.trials.size(); ++t) {
      const double gap =
          t == 0 ? 0 : std::exp2(std::round(4 * std::log2(tree.trials[t].sweep - tree.trials[t - 1].sweep)) / 4);
      for (std::size_t b = 0; b < kLineWidths.size(); ++b) {
        if (search.searches(tree, tree.trials[t], kLineWidths[b])) counts[{b, gap}] += cells_per_s;
      }
    }
  }
  return counts;
}

/// A boxcar's sum is a random walk in the place of each of its ends, and in its DM.
double false_alarms_per_s(const std::map<Alike, double>& counts, bool has_one_width, double sigma) {
  const double height = sigma * sigma;
  double chances = 0;
  for (const auto& [alike, count] : counts) {
    const double width = kLineWidths[alike.boxcar];
    const double step = alike.boxcar == 0 ? 1 : width - kLineWidths[alike.boxcar - 1];
    const double in_time = has_one_width
                               ? rough_novelty(1 / width, height)
                               : rough_novelty(1 / (2 * width), height) * rough_novelty(step / (2 * width), height);
    chances += count * in_time * (alike.gap == 0 ? 1 : rough_novelty(alike.gap / (4 * width), height));
  }
  return chances * std::erfc(sigma / std::numbers::sqrt2) / 2;
}

}  // namespace

double BurstSearch::threshold_sigma(const SearchPlan& plan) const {
  constexpr double kLeastSigma = 3;
  const SearchSettings& settings = plan.settings;
  if (settings.threshold_sigma) return *settings.threshold_sigma;
  if (settings.threshold_db) return (std::pow(10, *settings.threshold_db / 10) - 1) * std::sqrt(powers(min_width));
  const std::map<Alike, double> counts = count_boxcars(*this, plan.bank.chain_of<LineBank>());
  return solve_falling(kLeastSigma, [&](double sigma) {
    return false_alarms_per_s(counts, min_width == max_width, sigma) * 3600 / settings.false_alarms_per_hour - 1;
  });
}

void BurstSearch::tabulate(SearchPlan& plan) const {
  auto& lines = plan.bank.edit_chain<LineBank>();
  if (plan.bank.channeliser) tabulate_branches(plan, band);
  mask_channels(plan, band.channels, lines);
  const double sigma = threshold_sigma(plan);
  for (LineTree& tree : lines.trees) {
    grow_tree(tree, positions);
    for (const LineTrial& trial : tree.trials) {
      const double least = trial.index == kGuardTrial ? std::max(sigma - kGuardLeniency, sigma / 2) : sigma;
      for (const std::uint32_t cells : kLineWidths)
        tree.gains.push_back(searches(tree, trial, cells) ? 1 / (least * deviation(tree, trial, cells)) : 0);
    }
  }
}

}  // namespace dechirp::dispersion
