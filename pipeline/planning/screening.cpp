#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/planning/screen_bars.hpp"
#include "pipeline/planning/steps.hpp"

// Lays out a screen for each count of segments, and keeps the cheapest. It is the same for every back end, so that a
// failover changes no result.
namespace dechirp {
namespace {

/// With fewer trials or points, conditioning and launches take the time.
constexpr std::size_t kLeastScreenedTrials = 256;
constexpr std::uint32_t kLeastScreenedLength = 256;
constexpr double kLargestWorkShare = 0.6;
/// Work, in points of an exhaustive row: a point of a segment's transform, a term of a line's sum, a point of a
/// confirmed row, and how much more it costs to keep the segments' phases.
constexpr double kSegmentPointWork = 1.6;
constexpr double kLineTermWork = 0.07;
constexpr double kConfirmedPointWork = 1.5;
constexpr double kCoherentTestWork = 2;
/// A segment with less of the mean segment's noise adds more noise to a line than signal.
constexpr double kLeastSegmentShare = 0.04;

/// A bank on an even grid, at each point of a frame: the phase that one step adds, in turns, and the noise's variance.
struct Grid {
  std::function<double(double point)> step_turns;
  std::function<double(std::uint32_t point)> variance;
  std::function<CoherentBank(std::uint32_t first, std::uint32_t stride, std::uint32_t count)> every_nth;
};

Grid grid_of(const BankPlan& bank, const QuadraticPhases& phases) {
  const std::vector<Turns>& rates = phases.rates;
  const auto step = static_cast<std::int64_t>(rates[1] - rates[0]);
  const auto every_nth = [&, step](std::uint32_t first, std::uint32_t stride, std::uint32_t count) {
    QuadraticPhases coarse{.window = phases.window};
    for (std::size_t trial = first; coarse.rates.size() < count; trial += stride) {
      const std::size_t last = std::min(trial, rates.size() - 1);
      coarse.rates.push_back(rates[last] + (trial - last) * step);
    }
    return coarse;
  };
  const std::vector<float>& window = phases.window;
  const double exposure =
      window.empty() ? bank.length : std::inner_product(window.begin(), window.end(), window.begin(), 0.0);
  return {[step, centre = bank.length / 2](double n) { return std::ldexp(step, -64) * (n - centre) * (n - centre); },
          [&, exposure](std::uint32_t n) { return (window.empty() ? 1 : window[n] * window[n]) / exposure; },
          every_nth};
}

Grid grid_of(const BankPlan& bank, const PhaseFilters& filters) {
  const double step = filters.step.value();
  const auto every_nth = [&, step](std::uint32_t first, std::uint32_t stride, std::uint32_t count) {
    PhaseFilters coarse{.step = step * stride, .unit_turns = filters.unit_turns, .lead = filters.lead};
    for (std::uint32_t i = 0; i < count; ++i)
      coarse.scales.push_back(filters.scales.front() + (first + i * stride) * step);
    return coarse;
  };
  const std::vector<std::uint8_t>& usable = bank.conditioning.value().usable;
  const auto count = static_cast<double>(std::ranges::count(usable, 1));
  return {[&, step](double k) { return -step * filters.unit_turns[static_cast<std::size_t>(k)]; },
          [&, count](std::uint32_t k) { return usable[signed_bin(k, bank.length) + bank.length / 2] / count; },
          every_nth};
}

/// What one step between trials does to a segment, in cells: how far it moves its centre, and how far it smears it.
struct SegmentMotion {
  double shift = 0;
  double smear = 0;
};

/// Sets the weights too.
std::vector<SegmentMotion> cut_into_segments(const BankPlan& bank, const Grid& grid, std::uint32_t segments,
                                             Screen& screen) {
  screen.segment_points = (bank.length + segments - 1) / segments;
  screen.length = std::bit_ceil(2 * screen.segment_points);
  std::vector<SegmentMotion> motions;
  for (std::uint32_t start = 0; start < bank.length; start += screen.segment_points) {
    double variance = 0;
    double first = bank.length;
    double last = 0;
    for (std::uint32_t n = start; n < std::min(start + screen.segment_points, bank.length); ++n) {
      if (grid.variance(n) == 0) continue;
      variance += grid.variance(n);
      first = std::min<double>(first, n);
      last = n;
    }
    const bool counts = variance * segments >= kLeastSegmentShare && last >= first + 2;
    screen.weights.push_back(counts ? 1 / variance : 0);
    const auto cells = [&](double from, double to) {
      return (grid.step_turns(to) - grid.step_turns(from)) / (to - from) * bank.length;
    };
    const double middle = std::floor((first + last) / 2);
    motions.push_back(counts
                          ? SegmentMotion{cells(first, last), 2 * std::abs(cells(middle, last) - cells(first, middle))}
                          : SegmentMotion{});
  }
  return motions;
}

/// A line's trials stay within a quarter of a segment's resolution of it, and a group's smear a segment by at most that
/// resolution, or by half of the narrowest boxcar. Returns the mean square distance from a trial to its line, in cells.
double lay_out_lines(const SearchPlan& plan, std::span<const SegmentMotion> motions, Screen& screen) {
  constexpr double kSlack = 1.1;
  const double segments = screen.segments();
  const double bin = static_cast<double>(plan.bank.length) / screen.length;
  double shift = 1e-9;
  double smear = 1e-9;
  for (const SegmentMotion& motion : motions) {
    shift = std::max(shift, std::abs(motion.shift));
    smear = std::max(smear, motion.smear);
  }
  screen.line_trials = std::clamp(kSlack * (segments - 1) / 2 / shift, 1.0, screen.grid_trials / 32.0);
  const double group =
      2 * std::min(kSlack * std::max(segments, plan.min_width / 2.0) / smear, (kMaxShift - 0.5) * bin / shift);
  screen.group_lines =
      std::bit_floor(static_cast<std::uint32_t>(std::clamp<double>(group / screen.line_trials, 1, kMaxGroupLines)));

  // Bin b stands for the cells from b * bin on, so that boxcars of bins cover those of cells.
  const double centring = (1 - 1 / bin) / 2;
  double misfit = 0;
  for (std::uint32_t line = 0; line < screen.group_lines; ++line) {
    const double steps = (line + 0.5) * screen.line_trials - 0.5 - std::floor(screen.group_trials() / 2.0);
    for (const SegmentMotion& motion : motions) {
      const double exact = steps * motion.shift / bin + centring;
      screen.shifts.push_back(std::lround(exact));
      misfit += std::pow((exact - screen.shifts.back()) * bin, 2) +
                std::pow(motion.shift, 2) * (std::pow(screen.line_trials, 2) - 1) / 12 +
                std::pow(steps * motion.smear, 2) / 48;
    }
  }
  return misfit / static_cast<double>(screen.shifts.size());
}

Screen lay_out_screen(const SearchPlan& plan, const Grid& grid, std::uint32_t segments, bool tests_coherently) {
  const BankPlan& bank = plan.bank;
  Screen screen{.grid_trials = static_cast<std::uint32_t>(plan.trials.size())};
  const double misfit = lay_out_lines(plan, cut_into_segments(bank, grid, segments, screen), screen);
  const double row_bins = 1.0 * bank.cells * screen.length / bank.length;
  screen.bins = std::min<double>(screen.length, 32 * std::ceil((row_bins + 1) / 32));
  screen.noise = plan.cell_powers() * (segments - std::ranges::count(screen.weights, 0));
  if (tests_coherently) {
    CoherentTest& test = screen.coherent_test.emplace(CoherentTest{.steps = segments});
    for (std::uint32_t m = 0; m < segments; ++m) {
      const auto at = [&](double part) {
        return grid.step_turns(m * screen.segment_points + part * (screen.segment_points - 1));
      };
      test.step_turns.push_back((at(0) + 4 * at(0.5) + at(1)) / 6);
    }
  }
  set_bars(plan, misfit, screen);

  const double group_work =
      segments * (kSegmentPointWork * screen.length + kLineTermWork * screen.group_lines * screen.bins);
  screen.work_share =
      (tests_coherently ? kCoherentTestWork : 1) * group_work * screen.groups() / bank.trial_count() / bank.length +
      kConfirmedPointWork * screen.confirmed_share;
  // Noise all but never fills the budget, and a faint signal in the widest boxcar has room for its best lines.
  const double on_widest = 1.0 * plan.max_width / plan.min_width / screen.line_trials;
  const double on_noise = screen.confirmed_share * screen.lines();
  screen.budget = std::min<double>(
      std::max({32.0, screen.lines() / 16.0, on_widest, 2 * on_noise + 5 * std::sqrt(on_noise) + 8}), screen.lines());
  return screen;
}

}  // namespace

std::string obstacle_to_screening(const SearchPlan& plan) {
  const BankPlan& bank = plan.bank;
  if (!plan.settings.screen) return "screen = false";
  if (std::holds_alternative<MatchedFilters>(bank.trials)) return "matched filters have no lines to sum along";
  if (bank.integrate > 1) return "summing the segments of many frames gathers too much noise";
  if (!std::holds_alternative<TrialGrid>(plan.settings.trials)) return "its trials are a list, and not { min, max }";
  if (plan.trials.size() < kLeastScreenedTrials) return fmt::format("it has under {} trials", kLeastScreenedTrials);
  if (bank.length < kLeastScreenedLength) return fmt::format("its frames have under {} points", kLeastScreenedLength);
  // No segment may hold both edges of the band.
  if (!bank.rows_are_spectra() && bank.length % 8 != 0) return "its fft_length is not a multiple of 8";
  return "";
}

void plan_screen(SearchPlan& plan) {
  BankPlan& bank = plan.bank;
  if (!std::exchange(bank.screen, std::nullopt)) return;
  const auto* phases = std::get_if<QuadraticPhases>(&bank.trials);
  const Grid grid = phases != nullptr ? grid_of(bank, *phases) : grid_of(bank, std::get<PhaseFilters>(bank.trials));
  for (const std::uint32_t segments : {4, 8}) {
    for (const bool tests_coherently : {false, true}) {
      if (tests_coherently && phases == nullptr) continue;
      Screen screen = lay_out_screen(plan, grid, segments, tests_coherently);
      const bool fits =
          std::ranges::all_of(screen.shifts, [](std::int32_t shift) { return std::abs(shift) <= kMaxShift; });
      if (fits && screen.work_share < (bank.screen ? bank.screen->work_share : kLargestWorkShare))
        bank.screen = std::move(screen);
    }
  }
  if (!bank.screen) return;
  Screen& screen = *bank.screen;
  screen.coarse = grid.every_nth(screen.group_trials() / 2, screen.group_trials(), screen.groups());
}

}  // namespace dechirp
