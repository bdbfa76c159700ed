#include "searches/dispersion/burst_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "pipeline/planning/channels.hpp"
#include "pipeline/planning/steps.hpp"
#include "searches/dispersion/wide_band.hpp"

namespace dechirp::dispersion {
namespace {

/// Up to this many cells of sweep are so cheap that they keep their resolution, whatever the channels smear.
constexpr double kCheapSweep = 8192;
/// A coarser plane repeats the DMs of the finer ones for its widest boxcars alone, and with trials further apart.
constexpr std::uint32_t kLeastRepeatedWidth = 8;
constexpr double kRepeatedStep = 2;
/// The zero-DM filter takes much of a burst that sweeps less than this many widths, so that is also sought without it.
constexpr double kUnfilteredSweeps = 4;
constexpr std::uint32_t kLeastFilteredChannels = 8;
/// The partial sums of so many trials stay in a core's cache.
constexpr std::size_t kTreeTrials = 2048;
constexpr double kMostTrials = 1U << 20U;
constexpr double kMostLead = 1U << 30U;
constexpr std::uint32_t kMostLevels = 20;
/// A frame is a wait for every detection, and one step of the running baseline.
constexpr double kLeastFrameS = 0.025;
constexpr double kLeastFrameSpectra = 8;
constexpr double kWidestFrames = 4;

/// The nearest width that a boxcar has, and the finest level that has it.
std::pair<std::int64_t, std::uint32_t> nearest_width(double spectra) {
  std::pair<std::int64_t, std::uint32_t> best{1, 0};
  const auto error = [&](std::int64_t width) { return std::abs(std::log(width / std::max(spectra, 1.0))); };
  for (std::uint32_t level = 0; level < kMostLevels; ++level) {
    for (const std::int64_t cells : kLineWidths) {
      if (error(cells << level) < error(best.first)) best = {cells << level, level};
    }
  }
  return best;
}

void choose_widths(BurstSearch& search, BurstWidths widths) {
  constexpr std::int64_t kCellsInNarrowest = 3;
  std::tie(search.max_width, search.top_level) = nearest_width(widths.max_s * search.spectra_per_s);
  search.min_width = std::min(nearest_width(widths.min_s * search.spectra_per_s).first, search.max_width);
  // The narrowest boxcar has a whole number of the finest cells.
  const auto level = std::bit_width(std::max<std::uint64_t>(search.min_width / kCellsInNarrowest, 1)) - 1;
  search.base_level =
      std::min<std::uint32_t>({static_cast<std::uint32_t>(level), search.top_level,
                               static_cast<std::uint32_t>(std::countr_zero<std::uint64_t>(search.min_width))});
}

/// By default, each trial sweeps one cell further than the last.
void choose_dms(const BurstSearch& search, SearchPlan& plan) {
  if (search.sweep_per_dm == 0) {
    plan.trials = {plan.stream.observation.dm.value_or(0)};
    return;
  }
  const auto* grid = std::get_if<TrialGrid>(&plan.settings.trials);
  if (grid == nullptr || grid->step) {
    choose_trials(plan, 1);
  } else {
    for (double dm = grid->min; plan.trials.size() <= kMostTrials;) {
      plan.trials.push_back(std::min(dm, grid->max));
      if (dm >= grid->max) break;
      dm += std::ldexp(1, static_cast<int>(search.level_of(dm))) / search.sweep_per_dm;
    }
  }
  const double largest =
      grid != nullptr ? std::max(-grid->min, grid->max) : std::max(-plan.trials.front(), plan.trials.back());
  if (plan.trials.size() > kMostTrials || largest * search.sweep_per_dm * search.band.average > kMostLead) {
    refuse(plan,
           fmt::format("dm {:g} sweeps {:.3g} s, which is {:.3g} spectra, and more than can be searched. Narrow "
                       "the range of dm or the band, or raise min_width_s.",
                       largest, largest * search.sweep_per_dm / search.spectra_per_s, largest * search.sweep_per_dm));
  }
}

/// Neighbouring trials of one level, which have the same branch and are either all repeats or none.
struct TrialRun {
  std::uint32_t branch = 0;
  bool repeats = false;
  std::vector<LineTrial> trials{};
};

std::vector<TrialRun> trials_at(const BurstSearch& search, std::span<const double> dms, std::uint32_t level) {
  const double cells_per_dm = std::ldexp(search.sweep_per_dm, -static_cast<int>(level));
  std::vector<TrialRun> runs;
  double last = -std::numeric_limits<double>::infinity();
  for (std::uint32_t i = 0; i < dms.size(); ++i) {
    const std::uint32_t own = search.level_of(dms[i]);
    const bool is_spare = own < level && i + 1 < dms.size() && dms[i + 1] * cells_per_dm - last < kRepeatedStep + 1e-6;
    if (own > level || is_spare) continue;
    const TrialRun run{search.branch_of(dms[i]), own < level};
    if (runs.empty() || runs.back().branch != run.branch || runs.back().repeats != run.repeats) runs.push_back(run);
    last = dms[i] * cells_per_dm;
    runs.back().trials.push_back({i, last});
  }
  return runs;
}

/// Adds trees like `model` for those of the trials that it has any boxcar for.
void add_trees(const BurstSearch& search, const LineTree& model, std::vector<LineTrial> trials, LineBank& lines) {
  constexpr double kMonitorSweep = 16;
  std::erase_if(trials, [&](const LineTrial& trial) {
    return std::ranges::none_of(kLineWidths, [&](std::uint32_t cells) { return search.searches(model, trial, cells); });
  });
  const std::size_t trees = (trials.size() + kTreeTrials - 1) / kTreeTrials;
  std::vector<std::size_t> ends;
  for (std::size_t t = 1; t <= trees; ++t) ends.push_back(t * trials.size() / trees);
  // Interference fades with the sweep, so the noise is measured at the steepest trial too.
  if (trees == 1 && search.is_filtered(model) && trials.front().sweep < trials.back().sweep / 8 &&
      trials.back().sweep > 2 * kMonitorSweep)
    ends.insert(ends.begin(), trials.size() - 1);
  for (std::size_t first = 0; const std::size_t end : ends) {
    LineTree& tree = lines.trees.emplace_back(model);
    tree.trials.assign(trials.begin() + std::exchange(first, end), trials.begin() + end);
    const double aim = search.is_filtered(tree) ? kMonitorSweep : 0;
    const auto distance = [&](const LineTrial& trial) { return std::abs(std::abs(trial.sweep) - aim); };
    tree.monitor = std::ranges::min_element(tree.trials, {}, distance) - tree.trials.begin();
  }
}

void lay_out_trees(const BurstSearch& search, const SearchPlan& plan, LineBank& lines) {
  const bool has_guard =
      plan.settings.excise && search.sweep_per_dm > 0 && (plan.trials.front() > 0 || plan.trials.back() < 0);
  for (std::uint32_t level = search.base_level; level <= search.top_level; ++level) {
    const std::vector<TrialRun> runs = trials_at(search, plan.trials, level);
    for (const bool restores : {false, true}) {
      for (const TrialRun& run : runs) {
        if (restores && !search.has_zero_dm_filter) break;
        const double step = run.repeats ? kRepeatedStep : 1;
        add_trees(search, {.level = level, .branch = run.branch, .restores_common = restores, .slope_step = step},
                  run.trials, lines);
      }
    }
    const LineTree guard{.level = level, .branch = search.branch_of(0), .restores_common = search.has_zero_dm_filter};
    if (has_guard) add_trees(search, guard, {{kGuardTrial, 0}}, lines);
  }
}

void lay_out_frames(const BurstSearch& search, SearchPlan& plan, LineBank& lines) {
  const double least =
      std::max({kLeastFrameS * search.spectra_per_s, kLeastFrameSpectra, search.max_width / kWidestFrames});
  std::int64_t lead = 0;
  for (const LineTree& tree : lines.trees) lead = std::max(lead, std::int64_t{tree.reach()} << tree.level);
  const double average = search.band.average;
  if ((lead + 2 * least) * average > 2 * kMostLead) {
    refuse(plan, fmt::format("its frames would last more than {:.0f} samples. Lower max_width_s.", 2 * kMostLead));
  }
  lines.spectra = lines.cells = std::bit_ceil(static_cast<std::uint32_t>(std::ceil(least)));
  plan.lead = lead * search.band.average;
  plan.max_width = static_cast<std::uint32_t>(search.max_width * average);
  plan.bank.circular = false;
  plan.bank.hop = lines.spectra * search.band.average;
  plan.bank.length = plan.lead + plan.bank.hop;
  plan.bank.cells = lines.cells;
  // The least that the shallowest trial needs, to see a burst whole.
  plan.signal_samples = std::max({plan.trials.front(), -plan.trials.back(), 0.0}) * search.sweep_per_dm * average;
}

}  // namespace

std::uint32_t BurstSearch::level_of(double dm) const {
  const double cell = std::min(smear(dm), 2 * std::abs(dm) * sweep_per_dm / kCheapSweep);
  return std::clamp<double>(std::floor(std::log2(std::max(cell, 1.0))), base_level, top_level);
}

bool BurstSearch::searches(const LineTree& tree, const LineTrial& trial, std::uint32_t cells) const {
  const std::int64_t width = std::int64_t{cells} << tree.level;
  const double dm = trial.sweep == 0 ? 0 : std::ldexp(trial.sweep, static_cast<int>(tree.level)) / sweep_per_dm;
  if (width < min_width || width > max_width) return false;
  // Rounding must not make a plane's first trial a repeat.
  if (cells < kLeastRepeatedWidth && std::max(level_of(dm * (1 + 1e-9)), level_of(dm * (1 - 1e-9))) < tree.level)
    return false;
  if (!has_zero_dm_filter) return true;
  return tree.restores_common ? std::abs(trial.sweep) < kUnfilteredSweeps * cells : std::abs(trial.sweep) >= cells;
}

/// The filter takes out as much of the variance as the boxcars of two channels overlap, on average.
double BurstSearch::deviation(const LineTree& tree, const LineTrial& trial, std::uint32_t cells) const {
  const double scale = std::ldexp(1, static_cast<int>(tree.level));
  const double variance = cells * filterbank_variance(band, cells * scale, trial.sweep * scale / std::ssize(positions));
  if (!is_filtered(tree)) return std::sqrt(variance);
  const double widths = std::sqrt(trial.sweep * trial.sweep + 2) / cells;
  const double overlap = 1 / widths - 1 / (3 * widths * widths);
  return std::sqrt(variance * (1 - 1.0 / std::ssize(positions)) * (1 - overlap));
}

std::string BurstSearch::memory_advice(const SearchPlan& /*plan*/) const {
  return "Narrow its band, or its range of dm.";
}

std::shared_ptr<const ChainSearch> outline_bursts(SearchPlan& plan, const BurstBand& band, BurstWidths widths) {
  const auto search = std::make_shared<BurstSearch>();
  const auto lines = std::make_shared<LineBank>();
  search->band = band;
  search->spectra_per_s = plan.passband.sample_rate_hz / band.average;
  select_channels(plan, band.channels, *lines);
  search->has_zero_dm_filter = plan.settings.excise && lines->channels >= kLeastFilteredChannels;
  search->place_channels(plan, *lines);
  choose_widths(*search, widths);
  choose_dms(*search, plan);
  lines->plane = search->baseline(plan.settings.excise, search->has_zero_dm_filter);
  lines->trial_count = plan.trials.size();
  lay_out_trees(*search, plan, *lines);
  lay_out_frames(*search, plan, *lines);
  plan.bank.chain = lines;
  return search;
}

}  // namespace dechirp::dispersion
