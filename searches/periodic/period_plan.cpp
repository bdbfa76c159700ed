#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "searches/periodic/periodic.hpp"
#include "signal/significance.hpp"
#include "signal/solve.hpp"

// The trial periods, and their thresholds.
//
// Folding keeps the phases of a pulse's harmonics, which a narrow one needs, but its cost for each second of a series
// grows as one over the shortest period. Harmonic sums cost the same at any period, and fast pulsars are wide.
//
// A period is folded in 160 to 320 bins for the narrowest boxcars, and again in a quarter and a sixteenth of those bins
// for wider ones, which can do with as many times fewer trial periods.
namespace dechirp::periodic {
namespace {

constexpr double kLeastSplitS = 0.1;
constexpr double kMostSplitS = 1;
/// Of all trials in a second of the stream. It is about a quarter of a core.
constexpr double kFoldedCellsPerS = 2.5e8;
constexpr std::uint32_t kLeastBins = 8;
constexpr std::uint32_t kFinestBins = kMostFoldBins / 2;
constexpr std::uint32_t kCoarseLeastWidth = 4;
constexpr double kLeastSigma = 3;

std::uint32_t words_for(std::uint32_t periods) { return (periods + kScorePeriods - 1) / kScorePeriods; }

/// Whether a level's folds of so many bins are the finest of their period, or else one of the coarser ones.
bool is_finest(std::uint32_t level, std::uint32_t bins) { return level == 0 || bins >= kFinestBins; }
bool is_coarser(std::uint32_t level, std::uint32_t bins) {
  std::uint32_t finer = 0;
  while (finer < level && bins << finer < kFinestBins) ++finer;
  return finer % 2 == 0 && finer <= 4;
}

bool searches_width(std::uint32_t level, std::uint32_t bins, std::uint32_t width) {
  return 2 * width <= bins && (is_finest(level, bins) || width >= kCoarseLeastWidth);
}

void add_folds(PeriodBank& bank, std::uint32_t level, double shortest, double longest) {
  const std::uint32_t cells = bank.span_cells() >> level;
  for (auto bins = static_cast<std::uint32_t>(std::clamp<double>(shortest, kLeastBins, kMostFoldBins));
       bins < kMostFoldBins && bins <= longest; ++bins) {
    const std::uint32_t rows = std::min(cells / bins, kMostFoldRows);
    if (rows < 2 || !(is_finest(level, bins) || is_coarser(level, bins))) continue;
    const auto slide = [&](double period) { return std::clamp((period - bins) * (rows - 1), 0.0, rows - 1.0); };
    // The last slide is the next fold's first.
    const auto first = static_cast<std::uint32_t>(slide(shortest));
    const auto end = static_cast<std::uint32_t>(std::ceil(slide(longest))) + (longest < bins + 1 ? 1 : 0);
    if (bank.rungs.empty() || bank.rungs.back().level != level || 2 * rows < bank.rungs.back().folds.front().rows)
      bank.rungs.push_back({level});
    bank.rungs.back().folds.push_back({bins, rows, first, end, bank.score_count});
    bank.score_count += words_for(end - first);
  }
}

/// Each DM's chance is new by as much as its sums differ from those of the last.
template <class Novelty>
double independent_dms(const std::map<double, double>& gaps, Novelty novelty) {
  double trials = 1;
  for (const auto& [gap, count] : gaps) trials += count * novelty(gap);
  return trials;
}

/// A boxcar's sum is a random walk in the place of each of its ends, in its slide and in its DM. A step of one bin in
/// either of the last two moves the mean row by a quarter of that.
double fold_chances(const PeriodBank& bank, const std::map<double, double>& gaps, double sigma) {
  const double height = sigma * sigma;
  double chances = 0;
  for (const FoldRung& rung : bank.rungs) {
    for (std::size_t w = 0; w < kFoldWidths.size(); ++w) {
      const double width = kFoldWidths[w];
      const double step = w == 0 ? 1 : width - kFoldWidths[w - 1];
      const double new_slide = rough_novelty(1 / (4 * width), height);
      double boxcars = 0;
      for (const FastFold& fold : rung.folds) {
        if (searches_width(rung.level, fold.bins, kFoldWidths[w]))
          boxcars += fold.bins * (1 + (fold.end_slide - fold.first_slide - 1) * new_slide);
      }
      const double cells = std::ldexp(width, static_cast<int>(rung.level));
      chances += boxcars * rough_novelty(1 / (2 * width), height) * rough_novelty(step / (2 * width), height) *
                 independent_dms(gaps, [&](double gap) { return rough_novelty(gap / (4 * cells), height); });
    }
  }
  return chances;
}

double bar_for(double harmonics, double sigma) {
  return solve_falling(harmonics, [&](double sum) { return log_tail(harmonics, sum) - log_gaussian_tail(sigma); });
}

/// From one top to the next, harmonic h of H moves to the next bin h / H of the time. A step in DM turns the phase of a
/// harmonic in proportion to its frequency.
double harmonic_chances(const PeriodBank& bank, const std::map<double, double>& gaps, double sigma) {
  constexpr int kPieces = 8;
  const double next_bin = band_correlation(1.0 * bank.span_cells() / bank.points, 1);
  double chances = 0;
  for (std::uint32_t s = 0; s < kHarmonicStages && bank.stages[s].end > 0; ++s) {
    const HarmonicStage& stage = bank.stages[s];
    const double harmonics = 1U << s;
    const double bar = bar_for(harmonics, sigma);
    const double height = 2 * (bar - harmonics) * (bar - harmonics) / bar;
    const double new_top = smooth_novelty(1 - (1 - next_bin) * (harmonics + 1) / (2 * harmonics), height);
    for (int piece = 0; piece < kPieces; ++piece) {
      const double top = std::lerp(stage.first, stage.end, (piece + 0.5) / kPieces) / bank.points;
      chances += (stage.end - stage.first) * new_top / kPieces * independent_dms(gaps, [&](double gap) {
                   double correlation = 0;
                   for (std::uint32_t h = 1; h <= 1U << s; ++h)
                     correlation += std::abs(band_correlation(top * h / harmonics, gap));
                   return smooth_novelty(correlation / harmonics, height);
                 });
    }
  }
  return chances;
}

}  // namespace

void lay_out_periods(PeriodicSearch& search, PeriodBank& bank) {
  // An octave has kFinestBins folds of 288 bins, on average, and all longer periods cost as much again.
  constexpr double kCellsInTurn = 2.0 * kFinestBins * (kFinestBins + kMostFoldBins) / 2;
  const double cells = bank.span_cells();
  const double affordable_s = std::clamp(bank.trial_count * kCellsInTurn / kFoldedCellsPerS, kLeastSplitS, kMostSplitS);
  const double least_s = std::max(kLeastBins, bank.span_cells() / kMostFoldRows + 1) * search.cell_s;
  const double split_s = std::max(least_s, bank.follows ? 0 : affordable_s);
  search.split_s = std::clamp(split_s, search.min_period_s, search.max_period_s);
  bank.least_frequency = search.cell_s / search.max_period_s;
  bank.most_frequency = search.cell_s / search.min_period_s;
  while (std::pow(kRobustBlock, bank.baseline_levels) < std::min(2 / bank.least_frequency, cells))
    ++bank.baseline_levels;

  const bool sums = split_s > search.min_period_s;
  bank.points = fast_length(sums ? 2 * cells : cells);
  for (std::uint32_t s = 0; sums && s < kHarmonicStages; ++s) {
    const double tops = std::ldexp(bank.points, static_cast<int>(s));
    const double first = std::floor(tops * search.cell_s / search.split_s);
    const double end = std::min(std::ceil(tops * bank.most_frequency) + 1, bank.points / 2.0 - 2);
    if (first >= end) break;
    bank.stages[s] = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(end), bank.score_count};
    bank.score_count += words_for(bank.stages[s].end - bank.stages[s].first);
  }
  for (int level = 0; split_s <= search.max_period_s && std::ldexp(bank.least_frequency, level) * kLeastBins <= 1;
       ++level) {
    const double cell_s = std::ldexp(search.cell_s, level);
    add_folds(bank, level, search.split_s / cell_s, search.max_period_s / cell_s);
  }
}

double false_alarm_sigma(const PeriodicSearch& search, const SearchPlan& plan) {
  const auto& bank = plan.bank.chain_of<PeriodBank>();
  std::vector<double> sweeps;
  sweeps.reserve(plan.trials.size());
  for (const double dm : plan.trials) sweeps.push_back(search.sweep(dm));
  const std::map<double, double> gaps = trial_gaps(sweeps);
  const double wanted = plan.settings.false_alarms_per_hour * bank.span_cells() * search.cell_s / 3600;
  return solve_falling(kLeastSigma, [&](double sigma) {
    const double chances = fold_chances(bank, gaps, sigma) + harmonic_chances(bank, gaps, sigma);
    return std::log(chances / wanted) + log_gaussian_tail(sigma);
  });
}

/// A series has no mean, so what a boxcar holds is missing from the rest of the turn.
void set_bars(PeriodBank& bank, double sigma) {
  bank.bar_sigma = sigma;
  for (std::uint32_t s = 0; s < kHarmonicStages; ++s) bank.stages[s].bar = static_cast<float>(bar_for(1U << s, sigma));
  for (FoldRung& rung : bank.rungs) {
    for (FastFold& fold : rung.folds) {
      for (std::size_t w = 0; w < kFoldWidths.size(); ++w) {
        const double width = kFoldWidths[w];
        if (searches_width(rung.level, fold.bins, kFoldWidths[w]))
          fold.gains[w] = static_cast<float>(1 / (sigma * std::sqrt(fold.rows * width * (1 - width / fold.bins))));
      }
    }
  }
}

std::optional<double> stated_sigma(const SearchSettings& settings) {
  return settings.threshold_db ? std::pow(10, *settings.threshold_db / 20) : settings.threshold_sigma;
}

}  // namespace dechirp::periodic
