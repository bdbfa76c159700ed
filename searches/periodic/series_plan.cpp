#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/planning/channelising.hpp"
#include "pipeline/planning/channels.hpp"
#include "searches/dispersion/wide_band.hpp"
#include "searches/periodic/periodic.hpp"
#include "signal/delay_law.hpp"

// From the stream to the series that are searched: their cells, their DMs and their span.
namespace dechirp::periodic {
namespace {

constexpr double kLiveSpanS = 60;
/// The shortest period has the most cells while the series is short, and else those that its folds need. It has fewer
/// still where the series would be longer than usual, singly or together.
constexpr double kMostCellsInPeriod = 1024;
constexpr double kShortCells = 0x1p18;
constexpr double kLeastCellsInPeriod = 4;
constexpr double kUsualCells = 0x1p23;
constexpr double kUsualStoredCells = 0x1p28;
constexpr double kMostCells = 0x1p26;
constexpr double kLeastCells = 4 * kRobustBlock;
constexpr double kMostFrameSamples = 0x1p30;
constexpr std::size_t kTreeTrials = 512;
/// A range of periods that is narrower than this ratio is that of one source.
constexpr double kFollowedRatio = 1.01;

double span_seconds(const SearchPlan& plan, const PeriodicKeys& keys) {
  const std::optional<std::int64_t> recorded = plan.stream.recorded_samples;
  if (!recorded) return keys.span_s.value_or(kLiveSpanS);
  const double whole_s = static_cast<double>(*recorded - plan.settings.frame_offset) / plan.stream.sample_rate_hz;
  return std::min(keys.span_s.value_or(whole_s), whole_s);
}

/// About as many as the DMs need, with a sweep of so many seconds for each unit of DM.
double count_trials(const SearchPlan& plan, double sweep_s_per_dm, double cell_s) {
  const auto* grid = std::get_if<TrialGrid>(&plan.settings.trials);
  if (sweep_s_per_dm == 0) return 1;
  if (grid == nullptr) return static_cast<double>(std::get<std::vector<double>>(plan.settings.trials).size());
  return 1 + (grid->max - grid->min) / grid->step.value_or(cell_s / sweep_s_per_dm);
}

double wanted_cell_s(const SearchPlan& plan, const PeriodicKeys& keys, double span_s, double sweep_s_per_dm) {
  const double longest_s = keys.min_period_s / kLeastCellsInPeriod;
  if (keys.min_width_s) return *keys.min_width_s;
  double cell_s =
      std::clamp(span_s / kShortCells, keys.min_period_s / kMostCellsInPeriod, 2 * keys.min_period_s / kMostFoldBins);
  while (cell_s < longest_s && (span_s / cell_s > kUsualCells ||
                                count_trials(plan, sweep_s_per_dm, cell_s) * span_s / cell_s > kUsualStoredCells))
    cell_s *= 2;
  return cell_s;
}

bool has_no_dm(const SearchPlan& plan) { return dispersion::dm_range(plan) == std::pair(0.0, 0.0); }

/// A time series that is taken for voltages is squared, and then gives wrong periods or none.
void check_voltages(const SearchPlan& plan, const PeriodicKeys& keys, double least_cell_samples) {
  constexpr double kSlowestReceiverHz = 20e3;
  constexpr std::string_view kIfPowers =
      "If they are a time series of powers, say so with input.spectra = { count = 1, first_frequency_hz = 1400e6, "
      "step_hz = 1e6 }.";
  const double rate_hz = plan.stream.sample_rate_hz;
  if (keys.min_period_s * rate_hz < kLeastCellsInPeriod * least_cell_samples) {
    refuse(plan, fmt::format("a period of {:g} s is only {:.3g} of these voltages. Raise period_s.min. {}",
                             keys.min_period_s, keys.min_period_s * rate_hz, kIfPowers));
  }
  if (!plan.stream.format.is_complex && rate_hz < kSlowestReceiverHz && plan.stream.center_frequency_hz == 0) {
    refuse(plan, fmt::format("{:g} real samples a second are few for voltages. {} If they are voltages, give "
                             "input.center_frequency_hz.",
                             rate_hz, kIfPowers));
  }
}

/// Without a DM, channels only serve to leave out interference.
dispersion::BurstBand channelise_voltages(SearchPlan& plan, const PeriodicKeys& keys, double span_s) {
  constexpr double kLeastCellSamples = 9;
  const FrequencyRange band = dispersion::covered_band(plan);
  if (band.min >= band.max) refuse(plan, "its band holds none of the input's channels. Move or widen it.");
  if (!has_no_dm(plan) && !(band.min > 0)) {
    refuse(plan, fmt::format("dm needs the sky frequency, but the band starts at {:g} Hz. Set "
                             "input.center_frequency_hz, or remove dm.",
                             band.min));
  }
  const double rate_hz = plan.stream.sample_rate_hz;
  if (!plan.stream.spectra) check_voltages(plan, keys, kLeastCellSamples);
  const double cell_s = wanted_cell_s(plan, keys, span_s, has_no_dm(plan) ? 0 : dm_delay_s(1, band.min, band.max));
  const double samples = std::clamp(cell_s * rate_hz, plan.stream.spectra ? 1 : kLeastCellSamples, kMostFrameSamples);
  std::optional<dispersion::ChannelChoice> choice;
  if (has_no_dm(plan)) {
    const double length = plan.stream.spectra ? 1 : samples >= 4 * 64 ? 64 : samples >= 3 * 15 ? 15 : 3;
    choice = {static_cast<std::uint32_t>(length), static_cast<std::uint32_t>(samples / length), {0}, {0}};
  }
  const double widest = std::max(keys.min_period_s * rate_hz / 2, samples);
  for (int doublings = 0; !choice && std::ldexp(samples, doublings) <= widest; ++doublings)
    choice = dispersion::choose_channels(plan, std::ldexp(samples, doublings) / rate_hz);
  if (!choice) {
    refuse(plan, fmt::format("its band cannot be cut into channels that resolve a period of {:g} s at these DMs. Raise "
                             "period_s.min or min_width_s, or narrow the range of dm.",
                             keys.min_period_s));
  }
  return dispersion::channelise(plan, *choice, "a periodic search takes powers");
}

/// By default each trial sweeps a cell further than the last, or as much as a channel smears.
void choose_dms(const PeriodicSearch& search, SearchPlan& plan) {
  const auto* grid = std::get_if<TrialGrid>(&plan.settings.trials);
  if (search.sweep_per_dm == 0) {
    plan.trials = {plan.stream.observation.dm.value_or(0)};
    if (const auto [least, most] = dispersion::dm_range(plan); least == most && least != 0) plan.trials = {least};
  } else if (grid == nullptr || grid->step) {
    choose_trials(plan, 1);
  } else {
    for (double dm = grid->min; plan.trials.size() <= kMostScoredTrials;) {
      plan.trials.push_back(std::min(dm, grid->max));
      if (dm >= grid->max) break;
      dm += std::max(1 / search.sweep(1), search.smear(dm) / search.sweep_per_dm);
    }
  }
  if (plan.trials.size() > kMostScoredTrials) {
    refuse(plan, fmt::format("dm makes more than the limit of {} trials. Narrow its range, give it a larger step, or "
                             "raise min_width_s.",
                             kMostScoredTrials));
  }
}

/// Partial sums lie as far apart as the trials, where finer ones would be many, since the store holds them all.
void lay_out_trees(const PeriodicSearch& search, const SearchPlan& plan, PeriodBank& bank) {
  constexpr double kFewRows = 256;
  std::vector<LineTree>& trees = bank.lines.trees;
  for (std::uint32_t i = 0; i < plan.trials.size(); ++i) {
    const std::uint32_t branch = search.branch_of(plan.trials[i]);
    if (trees.empty() || trees.back().branch != branch || trees.back().trials.size() == kTreeTrials)
      trees.push_back({.branch = branch});
    trees.back().trials.push_back({i, search.sweep(plan.trials[i])});
  }
  for (LineTree& tree : trees) {
    const double range = tree.trials.back().sweep - tree.trials.front().sweep;
    const auto count = static_cast<double>(tree.trials.size());
    if (count * kLineParts > kFewRows) tree.slope_step = std::max(1.0, range / std::max(count, kFewRows));
    const double rows = std::min(range / tree.slope_step, count * kLineParts) + kLineParts;
    bank.stored_rows += bank.lines.channels <= kLineParts ? bank.lines.channels : static_cast<std::uint32_t>(rows);
  }
}

/// A frame is a step of the running baseline, which must not follow the longest period. Of such frames it takes those
/// that come nearest to the span: just over a whole recording, and otherwise just under, so that no result waits for
/// samples of the next span.
void lay_out_frames(const PeriodicSearch& search, double cells, bool is_whole, SearchPlan& plan, PeriodBank& bank) {
  constexpr double kLeastFrameCells = 256;
  constexpr double kMostFrames = 1024;
  constexpr double kLeastFrames = 8;
  constexpr double kMostFrameValues = 0x1p24;
  const double samples_in_cell = 1.0 * bank.average * search.band.average;
  const double wanted =
      std::max({kLeastFrameCells, cells / kMostFrames, 2 * search.max_period_s / search.cell_s / kBaselineFrames});
  const double most = std::min({cells / kLeastFrames, kMostFrameValues / bank.average / bank.lines.channels,
                                kMostFrameSamples / samples_in_cell / 2});
  const auto least = static_cast<std::uint32_t>(std::max(std::min(wanted, most) / kRobustBlock, 1.0)) * kRobustBlock;
  double error = cells;
  for (std::uint32_t frame = least; frame < 2 * least; frame += kRobustBlock) {
    const double frames = is_whole ? std::ceil(cells / frame) : std::floor(cells / frame);
    if (std::abs(frames * frame - cells) >= error) continue;
    error = std::abs(frames * frame - cells);
    bank.lines.spectra = bank.lines.cells = frame;
    bank.span_frames = static_cast<std::uint32_t>(frames);
  }
  if (samples_in_cell * bank.lines.cells > kMostFrameSamples)
    refuse(plan, fmt::format("a cell of {:g} s is too many samples. Give a smaller min_width_s.", search.cell_s));
  bank.spectra = bank.lines.cells * bank.average;
  plan.bank.hop = plan.bank.length = bank.spectra * search.band.average;
  plan.bank.cells = bank.lines.cells;
  plan.bank.integrate = bank.span_frames;
  plan.signal_samples = static_cast<std::uint32_t>(
      std::min(kLeastSpanTurns * search.min_period_s * plan.passband.sample_rate_hz, kMostFrameSamples));
}

/// A live span is searched as it grows, as often as that costs next to nothing.
void choose_looks(const PeriodicSearch& search, const SearchPlan& plan, PeriodBank& bank) {
  constexpr double kFollowedLooks = 64;
  constexpr double kBlindLooks = 8;
  constexpr double kSpareWorkPerS = 5e7;
  const double frame_s = bank.lines.cells * search.cell_s;
  const double search_work = bank.work_per_frame() - static_cast<double>(bank.spectra) * bank.lines.channels;
  const double looks = std::min({bank.follows ? kFollowedLooks : kBlindLooks, kSpareWorkPerS * frame_s / search_work,
                                 bank.span_frames * frame_s});
  const bool grows = !plan.stream.recorded_samples && looks >= 2;
  bank.look_frames = grows ? static_cast<std::uint32_t>(std::ceil(bank.span_frames / looks)) : bank.span_frames;
}

void fit_periods(PeriodicSearch& search, const SearchPlan& plan, const PeriodicKeys& keys, double cells) {
  constexpr double kNyquistCells = 2.01;
  const double span_s = cells * search.cell_s;
  if (cells < kLeastCells || kLeastSpanTurns * keys.min_period_s > span_s) {
    refuse(plan, fmt::format("a span of {:.4g} s is too short: it needs {} cells of {:.3g} s, and {} turns of the "
                             "shortest period. Record for longer, raise span_s, or lower period_s.",
                             span_s, kLeastCells, search.cell_s, kLeastSpanTurns));
  }
  if (cells > kMostCells) {
    refuse(plan,
           fmt::format("a span of {:.6g} s is {:.0f} cells, more than the limit of {:.0f}. Lower span_s, or raise "
                       "min_width_s.",
                       span_s, cells, kMostCells));
  }
  search.min_period_s = std::max(keys.min_period_s, kNyquistCells * search.cell_s);
  search.max_period_s = std::min(keys.max_period_s, span_s / kLeastSpanTurns);
  if (search.min_period_s > search.max_period_s) {
    refuse(plan, fmt::format("cells of {:.3g} s cannot show a period of {:g} s. Raise period_s, or lower min_width_s.",
                             search.cell_s, keys.max_period_s));
  }
  const double longest_s = search.sweep(std::max(-plan.trials.front(), plan.trials.back())) * search.cell_s;
  if (longest_s > span_s) {
    refuse(plan, fmt::format("its largest dm sweeps {:.3g} s, which is longer than its span of {:.3g} s. Narrow the "
                             "range of dm or the band, or raise span_s.",
                             longest_s, span_s));
  }
}

}  // namespace

std::shared_ptr<const ChainSearch> PeriodicKeys::outline_chain(SearchPlan& plan) const {
  const auto search = std::make_shared<PeriodicSearch>();
  const auto bank = std::make_shared<PeriodBank>();
  const double whole_s = span_seconds(plan, *this);
  const bool is_whole = plan.stream.recorded_samples && whole_s == span_seconds(plan, PeriodicKeys{});
  search->band = plan.stream.carries_powers() ? dispersion::band_of_powers(plan.stream)
                                              : channelise_voltages(plan, *this, whole_s);
  search->spectra_per_s = plan.passband.sample_rate_hz / search->band.average;
  LineBank& lines = bank->lines;
  select_channels(plan, search->band.channels, lines);
  if (has_no_dm(plan)) {
    search->positions.assign(lines.channels, 0);
  } else {
    search->place_channels(plan, lines);
  }

  const double spectra =
      wanted_cell_s(plan, *this, whole_s, search->sweep_per_dm / search->spectra_per_s) * search->spectra_per_s;
  bank->average = static_cast<std::uint32_t>(std::clamp(spectra * (1 + 1e-6), 1.0, 0x1p20));
  search->cell_s = bank->average / search->spectra_per_s;
  choose_dms(*search, plan);
  const double filter_s = static_cast<double>(plan.bank.filter_samples()) / plan.stream.sample_rate_hz;
  const double cells = std::floor((whole_s - (is_whole ? 0 : filter_s)) / search->cell_s + 1e-6);
  fit_periods(*search, plan, *this, cells);

  bank->cells_per_s = 1 / search->cell_s;
  bank->excises = plan.settings.excise;
  bank->follows = max_period_s < kFollowedRatio * min_period_s;
  bank->trial_count = lines.trial_count = plan.trials.size();
  lines.plane = search->baseline(plan.settings.excise, false);
  lay_out_trees(*search, plan, *bank);
  lay_out_frames(*search, cells, is_whole, plan, *bank);
  lay_out_periods(*search, *bank);
  choose_looks(*search, plan, *bank);
  plan.bank.chain = bank;
  return search;
}

void PeriodicSearch::tabulate(SearchPlan& plan) const {
  // A stated threshold is for a source's own sigma. Its score is less by the coarseness of the trials, and by far
  // more if it is bright.
  constexpr double kCoarseness = 0.92;
  constexpr double kHighestBar = 7;
  auto& bank = plan.bank.edit_chain<PeriodBank>();
  if (plan.bank.channeliser) dispersion::tabulate_branches(plan, band);
  mask_channels(plan, band.channels, bank.lines);
  for (LineTree& tree : bank.lines.trees) {
    grow_tree(tree, positions);
    tree.gains.resize(tree.trials.size() * kLineWidths.size());
  }
  bank.list_parts();
  const std::optional<double> stated = stated_sigma(plan.settings);
  set_bars(bank, stated ? std::clamp(kCoarseness * *stated, 1.0, kHighestBar) : false_alarm_sigma(*this, plan));
}

}  // namespace dechirp::periodic
