#include "searches/drift/drift_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "pipeline/planning/channelising.hpp"
#include "pipeline/planning/channels.hpp"
#include "pipeline/planning/steps.hpp"
#include "searches/drift/drift.hpp"

namespace dechirp::drift {
namespace {

constexpr std::uint32_t kMostSpectra = 1U << 16U;
constexpr std::uint32_t kLeastChannels = 16;
/// In channels a spectrum. The boxcars for more would fill too much of a tile.
constexpr double kLargestSmear = 1536;
/// A tree of more trials would overflow a core's cache.
constexpr std::size_t kTreeTrials = 16 * kBlockTrials;

/// Five minutes, the usual length of an observation, within reason.
double live_spectra(double spectrum_s) { return std::clamp(std::round(300 / spectrum_s), 16.0, 256.0); }

void choose_channels(SearchPlan& plan, LineBank& lines, DriftLines& search) {
  const FrequencyChannels& all = plan.stream.spectra.value();
  select_channels(plan, all, lines);
  search.channels = {lines.channels, all.frequency_hz(lines.first_channel), all.step_hz};
  const std::uint32_t coarse = all.per_coarse_channel;
  for (std::uint32_t dc = coarse / 2; coarse > 1 && dc < lines.first_channel + lines.channels; dc += coarse) {
    if (dc >= lines.first_channel) search.dc_channels.push_back(dc - lines.first_channel);
  }
}

void take_spectra(SearchPlan& plan, const DriftSearch& keys, LineBank& lines, DriftLines& search) {
  const SearchSettings& settings = plan.settings;
  for (const auto& [key, is_set] : {std::pair{"fft_length", settings.fft_length.has_value()},
                                    {"hop", keys.hop.has_value()},
                                    {"window", keys.hann},
                                    {"oversample", keys.oversample > 1}}) {
    if (is_set) refuse(plan, fmt::format("{} is for voltages, and this input is spectra already. Remove it.", key));
  }
  choose_channels(plan, lines, search);
  search.spectrum_s = 1 / plan.stream.sample_rate_hz;
  search.powers =
      std::max(std::round(search.spectrum_s * std::abs(search.channels.step_hz)), 1.0) * plan.stream.channels;
  const std::optional<std::int64_t> recorded = plan.stream.recorded_samples;
  const double spectra = keys.has_integrate ? settings.integrate
                         : recorded         ? static_cast<double>(*recorded - settings.frame_offset)
                                            : live_spectra(search.spectrum_s);
  if (spectra < 2) {
    refuse(plan, keys.has_integrate
                     ? "integrate counts spectra here, and a drift needs 2 or more. Raise it, or remove it."
                     : "the recording has fewer than 2 spectra to search, which cannot show a drift.");
  }
  if (spectra > kMostSpectra) {
    refuse(plan, fmt::format("a span of {:.0f} spectra is more than the limit of {}. Set integrate to that or less.",
                             spectra, kMostSpectra));
  }
  plan.bank.hop = plan.bank.length = lines.spectra = static_cast<std::uint32_t>(spectra);
}

/// The coherent bank holds all of a span's frames, which spectra need not. They give up the drift within one frame.
bool is_better_as_spectra(const SearchPlan& plan) {
  constexpr double kLongSpan = 1U << 27U;
  constexpr double kLongestSpan = 1U << 30U;
  constexpr std::uint32_t kManyFrames = 16;
  constexpr double kSlightSweep = 2;
  const SearchSettings& settings = plan.settings;
  const double length = settings.fft_length.value();
  if (settings.power || settings.integrate < kManyFrames || length * plan.decimation() > kMaxFftLength) return false;
  const auto* grid = std::get_if<TrialGrid>(&settings.trials);
  const auto [min, max] = grid != nullptr ? std::ranges::minmax({grid->min, grid->max})
                                          : std::ranges::minmax(std::get<std::vector<double>>(settings.trials));
  const double sweep = std::max(-min, max) * std::pow(length / plan.passband.sample_rate_hz, 2);
  const double samples = plan.cell_powers() * length;
  return sweep <= kSlightSweep && samples > (settings.screen ? kLongSpan : kLongestSpan);
}

/// As few blocks to a spectrum as memory allows, or up to twice that where less of the span is then left over.
std::uint32_t blocks_per_spectrum(std::uint32_t blocks, double channels) {
  constexpr double kMostValues = 1U << 26U;
  const auto fewest = static_cast<std::uint32_t>(std::ceil(blocks / std::clamp(kMostValues / channels, 16.0, 512.0)));
  std::uint32_t best = fewest;
  for (std::uint32_t average = fewest; average <= std::min(2 * fewest, blocks / 2); ++average) {
    if (blocks % average < blocks % best) best = average;
  }
  return best;
}

void take_voltages(SearchPlan& plan, const DriftSearch& keys, LineBank& lines, DriftLines& search) {
  const std::uint32_t length = plan.settings.fft_length.value();
  const double span = keys.has_integrate ? (plan.settings.integrate - 1.0) * keys.hop.value_or(length / 2) + length
                                         : static_cast<double>(plan.stream.recorded_samples.value_or(0));
  const auto blocks = static_cast<std::uint32_t>(std::min<double>(span / length, config::kMaxCount));
  if (blocks < 2) {
    refuse(plan,
           "all of the input's channels are searched together as spectra, and a span needs 2 or more of those. "
           "Raise integrate, or search one channel.");
  }
  const double coarse = plan.stream.spectra ? plan.stream.spectra->count : 1;
  const std::uint32_t average = blocks_per_spectrum(blocks, coarse * length);
  ChannelisedBand band = plan_channeliser(plan, length * plan.decimation(), average, keys.hann ? 4 : 1);
  search.channels = band.channels;
  search.spectrum_s = 1 / band.rate_hz;
  search.samples = band.samples;
  search.powers = band.powers;
  search.dc_channels = std::move(band.dc_channels);
  lines.spectra = blocks / average;
  plan.bank.hop = plan.bank.length = lines.spectra * average;
  const std::int64_t spectrum = std::int64_t{length} * average;
  plan.settings.frame_offset = (plan.settings.frame_offset + spectrum - 1) / spectrum * average;
}

/// The sweep, in cells, at which a plane hands over to one of cells twice as wide. A line smears over 12 cells a
/// spectrum at most, for its boxcars, and a long span's lines are many, so they hand over when they smear over 2.
double last_sweep(std::uint32_t spectra) { return std::clamp(512.0, 2.0 * (spectra - 1), 12.0 * (spectra - 1)); }

std::uint32_t level_for(double sweep, double last) {
  return sweep <= last ? 0 : static_cast<std::uint32_t>(std::ceil(std::log2(sweep / last)));
}

/// By default each trial sweeps one cell of its own plane further than the last, or two once a line smears.
void choose_rates(SearchPlan& plan, const DriftLines& search, LineBank& lines) {
  const double per_rate = search.smear(1) * (lines.spectra - 1);
  const auto* grid = std::get_if<TrialGrid>(&plan.settings.trials);
  const bool is_default = grid != nullptr && !grid->step;
  if (!is_default) choose_trials(plan, 0);
  const double min = is_default ? grid->min : plan.trials.front();
  const double max = is_default ? grid->max : plan.trials.back();
  const double fastest = std::max(-min, max);
  if (const double most = std::min(kLargestSmear, lines.channels / 2.0); search.smear(fastest) > most) {
    refuse(plan, fmt::format("{:g} Hz/s crosses {:.0f} channels in one spectrum, more than the limit of {:.0f} for a "
                             "band of {}. Keep rate_hz_per_s within {:.3g} Hz/s of 0.",
                             fastest, search.smear(fastest), most, lines.channels, 0.99 * most / search.smear(1)));
  }
  // A plane is not worth making for the last few trials.
  const double last = last_sweep(lines.spectra);
  const std::uint32_t top = level_for(fastest * per_rate / 1.125, last);
  const auto level_of = [&](double sweep) { return std::min(level_for(std::abs(sweep), last), top); };
  if (is_default) {
    for (std::int64_t sweep = std::llround(min * per_rate), end = std::llround(max * per_rate); sweep <= end; ++sweep) {
      const auto channels = static_cast<double>(sweep);
      const std::int64_t step = std::int64_t{std::abs(sweep) > lines.spectra ? 2 : 1} << level_of(channels);
      if (plan.trials.empty() || sweep == end || sweep % step == 0)
        plan.trials.push_back(std::clamp(channels / per_rate, min, max));
    }
  }
  for (const double rate : plan.trials) {
    const std::uint32_t level = level_of(std::round(rate * per_rate));
    const double sweep = std::ldexp(rate * per_rate, -static_cast<int>(level));
    const LineTree* open = lines.trees.empty() ? nullptr : &lines.trees.back();
    if (open == nullptr || open->level != level || open->trials.size() == kTreeTrials)
      lines.trees.push_back({.level = level});
    lines.trees.back().trials.push_back({lines.trial_count++, sweep});
  }
  const std::uint32_t block = kBlockCells << top;
  lines.cells = (lines.channels + static_cast<std::uint32_t>(fastest * per_rate) + 2 * block) / block * block;
  lines.plane = SmoothBandpass{std::clamp(16 * block, kLeastTile, kLargestTile)};
}

/// Noise of any other shape than this needs a higher sum, which the detector then asks for.
double least_sigma(const SearchPlan& plan) {
  return plan.settings.threshold_sigma.value_or(LineNoise{1e6}.sigma_at(plan.log_false_alarm));
}

}  // namespace

std::shared_ptr<const ChainSearch> DriftSearch::outline_chain(SearchPlan& plan) const {
  const bool has_powers = plan.stream.carries_powers();
  if (!has_powers && !plan.settings.fft_length)
    refuse(plan, "it has no fft_length.\nAdd it, such as fft_length = 4096.");
  if (!plan.stream.spectra && !is_better_as_spectra(plan)) return nullptr;
  auto search = std::make_shared<DriftLines>();
  LineBank lines;
  (has_powers ? take_spectra : take_voltages)(plan, *this, lines, *search);
  lines.channels = search->channels.count;
  if (lines.channels < kLeastChannels) {
    refuse(plan, fmt::format("a drift search needs {} frequency channels or more, and has {}.{}", kLeastChannels,
                             lines.channels, plan.settings.band ? " Widen the band." : ""));
  }
  choose_rates(plan, *search, lines);
  plan.bank.circular = true;
  plan.bank.integrate = 1;
  plan.bank.cells = lines.cells;
  plan.bank.chain = std::make_shared<const LineBank>(std::move(lines));
  return search;
}

std::string DriftLines::memory_advice(const SearchPlan& plan) const {
  const bool has_coarse = plan.stream.spectra && plan.stream.spectra->count > plan.stream.spectra->per_coarse_channel &&
                          (plan.bank.channeliser || plan.stream.spectra->per_coarse_channel > 0);
  return has_coarse ? "Search one coarse channel at a time, with --channel 0, 1 and so on, or lower its integrate."
                    : "Set a lower integrate.";
}

void DriftLines::tabulate(SearchPlan& plan) const {
  auto& lines = plan.bank.edit_chain<LineBank>();
  const SearchSettings& settings = plan.settings;
  mask_channels(plan, plan.bank.channeliser ? channels : plan.stream.spectra.value(), lines);
  if (settings.remove_dc) {
    for (const std::uint32_t dc : dc_channels) lines.usable[dc] = 0;
  }
  // A level is a lower sigma where the noise is worse than the radiometer equation has it.
  plan.log_false_alarm = settings.threshold_db ? log_chance_for_level(*settings.threshold_db, powers / 2, lines.spectra)
                         : settings.threshold_sigma
                             ? LineNoise{powers * lines.spectra}.log_chance(*settings.threshold_sigma)
                             : log_chance_for_rate(plan, lines, *this);
  const double sigma = least_sigma(plan);
  std::vector<double> positions;
  positions.reserve(lines.spectra);
  for (std::uint32_t row = 0; row < lines.spectra; ++row) positions.push_back(position(row, lines.spectra));
  for (LineTree& tree : lines.trees) {
    grow_tree(tree, positions);
    for (std::size_t i = 0; i < tree.trials.size() * kLineWidths.size(); ++i) {
      const std::uint32_t width = kLineWidths[i % kLineWidths.size()];
      tree.gains.push_back(static_cast<float>(1 / (sigma * line_noise(lines, {}, tree.level, width).deviation)));
    }
  }
}

std::vector<std::pair<std::string, std::string>> DriftLines::explain(const SearchPlan& plan) const {
  const LineBank& lines = plan.bank.chain_of<LineBank>();
  const double channel_hz = std::abs(channels.step_hz);
  std::vector<std::pair<std::string, std::string>> rows{
      {"span",
       fmt::format("{} spectra of {:.4g} s, {:.4g} s in all", lines.spectra, spectrum_s, lines.spectra * spectrum_s)},
      {"channels", fmt::format("{} of {:.4g} Hz, of which {} are blanked or masked", lines.channels, channel_hz,
                               std::ranges::count(lines.usable, 0))}};
  for (std::uint32_t level = 0; level < lines.levels(); ++level) {
    std::size_t trials = 0;
    double fastest = 0;
    for (const LineTree& tree : lines.trees) {
      if (tree.level != level) continue;
      trials += tree.trials.size();
      fastest = std::max({fastest, -plan.trials[tree.trials.front().index], plan.trials[tree.trials.back().index]});
    }
    if (trials == 0) continue;
    rows.emplace_back(
        fmt::format("to {:.4g} Hz/s", fastest),
        fmt::format("{} trials, widths {:.3g} to {:.3g} Hz; a tone smears over up to {:.3g} Hz", trials,
                    channel_hz * (1U << level), channel_hz * (kLineWidths.back() << level), fastest * spectrum_s));
  }
  const SearchSettings& settings = plan.settings;
  const LineNoise narrowest{powers * lines.spectra};
  const double log_chance = settings.threshold_db ? log_chance_for_level(*settings.threshold_db, powers, lines.spectra)
                                                  : plan.log_false_alarm;
  rows.emplace_back("threshold",
                    fmt::format("sigma {:.1f} in one channel, if a value is the sum of {:g} noise powers",
                                settings.threshold_sigma.value_or(narrowest.sigma_at(log_chance)), powers));
  return rows;
}

}  // namespace dechirp::drift
