#include "pipeline/planning/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dechirp/error.hpp"
#include "kernels/backend.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/planning/memory.hpp"
#include "pipeline/search.hpp"

namespace dechirp {
namespace {

/// A span's conditioned frames are all kept until it is searched.
constexpr double kMaxSpanSamples = 1U << 30U;
constexpr double kMaxArrayValues = 1U << 26U;
constexpr double kMaxTotalTrials = 1U << 24U;
constexpr double kMaxTotalTaps = 1U << 25U;

std::string name_of(const SearchSettings& settings, SearchPlan::Role role) {
  if (role == SearchPlan::Role::spectrum) return "the spectrum";
  return fmt::format("{}search \"{}\"", role == SearchPlan::Role::power ? "the power arrays of " : "", settings.name);
}

SearchPlan begin_plan(const Stream& stream, const SearchSettings& settings, SearchPlan::Role role) {
  SearchPlan plan{.role = role, .settings = settings, .stream = stream};
  plan.bank.integrate = settings.integrate;
  plan.bank.name = name_of(settings, role);
  if (stream.spectra) {
    plan.passband = {.sample_rate_hz = stream.sample_rate_hz};
  } else {
    plan_band(plan);
  }
  return plan;
}

SearchPlan outline_search(const Stream& stream, const SearchSettings& settings, SearchPlan::Role role) {
  SearchPlan plan = begin_plan(stream, settings, role);
  plan.chain_search = settings.search->outline_chain(plan);
  if (plan.chain_search && settings.power && !plan.chain_search->has_power_arrays())
    refuse(plan, plan.bank.chain->spectra > 0 ? "a search of spectra has no power arrays. Remove power."
                                              : "it has no power arrays. Remove power.");
  if (plan.chain_search) return plan;
  if (stream.spectra) refuse(plan, "it cannot search spectra.");
  coherent_search(plan).outline(plan);
  if (role == SearchPlan::Role::detections || settings.power.value().normalize) plan.bank.conditioning.emplace();
  if (plan.bank.conditioning && settings.excise) plan.bank.excision.emplace();
  if (const double samples = plan.cell_powers() * plan.bank.length; samples > kMaxSpanSamples) {
    refuse(plan, fmt::format("a span holds {:.0f} samples, more than the limit of {:.0f}. Lower integrate to {:.0f}.",
                             samples, kMaxSpanSamples, std::floor(kMaxSpanSamples / samples * settings.integrate)));
  }
  if (role != SearchPlan::Role::detections &&
      static_cast<double>(plan.bank.trial_count()) * plan.bank.cells > kMaxArrayValues) {
    refuse(plan, fmt::format("power.trials asks for {} rows of {} values, more than {:.0f} in all. List fewer trials.",
                             plan.bank.trial_count(), plan.bank.cells, kMaxArrayValues));
  }
  if (role != SearchPlan::Role::detections) return plan;
  plan_boxcars(plan);
  // The less work a screen leaves, the more frames a job holds, so memory is estimated for a good one.
  if (obstacle_to_screening(plan).empty()) plan.bank.screen = Screen{.work_share = 0.1};
  return plan;
}

void complete_search(SearchPlan& plan) {
  design_filter(plan);
  if (plan.chain_search) return plan.chain_search->tabulate(plan);
  if (plan.role == SearchPlan::Role::spectrum) {
    std::get<QuadraticPhases>(plan.bank.trials).window = hann_window(plan.bank.length);
    return;
  }
  coherent_search(plan).tabulate(plan);
  if (plan.bank.conditioning) plan_conditioning(plan);
  if (plan.bank.excision) plan_excision(plan);
  if (plan.role == SearchPlan::Role::detections) plan_thresholds(plan);
  plan_screen(plan);
}

/// The spectrum averages at most kFrames frames, spread evenly over each interval, so a fast stream costs no more.
SearchPlan outline_spectrum(const Settings& settings) {
  constexpr double kFrames = 128;
  const double length = settings.output.spectrum_length;
  const double interval = std::clamp(settings.output.spectrum_interval_s * settings.input.sample_rate_hz, length, 1e11);
  const double frames = std::clamp(std::floor(std::min(interval, kFrames * 8192) / length), 1.0, kFrames);
  SearchPlan plan = begin_plan(settings.input, {.name = "", .integrate = static_cast<std::uint32_t>(frames)},
                               SearchPlan::Role::spectrum);
  plan.bank.cells = plan.bank.length = settings.output.spectrum_length;
  plan.bank.hop = static_cast<std::uint32_t>(std::min(interval / frames, 1e9));
  plan.bank.trials = QuadraticPhases{.rates = {0}};
  plan.trials = {0};
  return plan;
}

/// The samples in a job that suit a chain that reads spectra. Its values cost more than its sums, and its coarsest
/// planes need long jobs to fill their rows.
double slot_for_spectra(const BankPlan& bank, const InputPlan& input, double job_trial_samples, double share_bytes) {
  constexpr double kBytesPerValue = 24;
  constexpr double kMostFrames = 1024;
  // A voltage is held several times over, as a complex number, on its way through a channeliser.
  const double weight = bank.channeliser ? 2 : 1;
  // A span of spectra is searched only once it is whole, so small jobs lose nothing, and one's upload hides the next's
  // copy.
  const bool holds_span = bank.circular && bank.integrate == 1;
  const double worth = holds_span && input.carries_powers() ? 0 : job_trial_samples / 16;
  double values = std::min(std::max(worth, 0x1p23), share_bytes / kBytesPerValue / weight);
  // Voltages are worth that much memory only to a GPU, whose launches then have more to do.
  if (bank.channeliser && (holds_span || job_trial_samples < kGpuJobTrialSamples)) values /= 4;
  const double hop = static_cast<double>(bank.hop) * bank.decimation();
  const double frames = std::clamp(4 * values / bank.chain->work_per_frame(), 1.0, kMostFrames);
  const double samples = std::clamp(std::floor(values / input.values()), 1.0, frames * hop);
  return samples < hop ? samples : std::floor(samples / hop) * hop;
}

}  // namespace

std::uint32_t SearchPlan::middle_trial_bins() const {
  const double turns = (trials.front() + trials.back()) / 2 / passband.sample_rate_hz;
  return std::llround((turns - std::floor(turns)) * bank.length) % bank.length;
}

std::int64_t SearchPlan::horizon() const {
  return bank.circular || bank.chain ? 0 : std::int64_t{lead} + tail + bank.boxcars.back().width;
}

void refuse(const SearchPlan& plan, const std::string& reason) {
  const std::string& origin = plan.settings.origin;
  throw InputError(
      fmt::format("{}{}search \"{}\": {}", origin, origin.empty() ? "" : ": ", plan.settings.name, reason));
}

std::vector<SearchPlan> outline_searches(const Settings& settings) {
  std::vector<SearchPlan> plans;
  double trials = 0;
  double taps = 0;
  for (const SearchSettings& search : settings.searches) {
    plans.push_back(outline_search(settings.input, search, SearchPlan::Role::detections));
    const BankPlan& bank = plans.back().bank;
    trials += bank.trial_count();
    taps += bank.tuner ? static_cast<double>(bank.tuner->taps.size()) : 0;
    if (trials > kMaxTotalTrials) {
      refuse(plans.back(), fmt::format("it brings the trials of all searches to {:.0f}, more than the limit of {:.0f}. "
                                       "Share the searches among several services.",
                                       trials, kMaxTotalTrials));
    }
    if (taps > kMaxTotalTaps) {
      refuse(plans.back(),
             fmt::format("it brings the filters of all bands to {:.0f} taps, more than the limit of {:.0f}. "
                         "Search fewer and wider bands.",
                         taps, kMaxTotalTaps));
    }
    if (search.power && !bank.chain) plans.push_back(outline_search(settings.input, search, SearchPlan::Role::power));
  }
  // A stream of spectra is averaged on the host.
  if (!settings.input.spectra) plans.push_back(outline_spectrum(settings));
  return plans;
}

std::vector<SearchPlan> plan_searches(const Settings& settings) {
  std::vector<SearchPlan> plans = outline_searches(settings);
  check_memory(settings, plans, machine_memory());
  for (SearchPlan& plan : plans) complete_search(plan);
  return plans;
}

bool depends_on_center(const Settings& settings) {
  return std::ranges::any_of(settings.searches, [](const SearchSettings& search) {
    return search.band || !search.mask_hz.empty() || search.search->depends_on_center();
  });
}

BackendPlan plan_backend(const InputSettings& input, const std::vector<SearchPlan>& searches, double job_trial_samples,
                         double device_bytes, double job_samples, std::uint32_t sharers) {
  // A job's buffers grow with its samples, its rows (each with room for peaks) and the values it returns.
  // On a device, each of the first two gets an eighth of its memory.
  constexpr double kBytesPerSample = 48;
  constexpr double kBytesPerRow = Backend::kSlots * kMaxRowPeaks * sizeof(Peak);
  const double share = device_bytes / 8 / std::max<double>(std::ssize(searches) - (input.spectra ? 0 : 1), 1);
  const double max_samples =
      std::min({job_trial_samples / 256, job_samples, std::max(share / kBytesPerSample, 0x1p16)}) / input.channels;
  const double max_rows = std::min(0x1p18, sharers * share / kBytesPerRow);
  constexpr double kMaxValues = 1U << 22U;

  BackendPlan plan{.input = {.format = input.format,
                             .channels = input.channels,
                             .conjugate = input.is_lower_sideband(),
                             .frequency_channels = input.spectra ? input.spectra->count : 0}};
  double slot = std::numeric_limits<double>::infinity();
  double work_per_sample = 0;
  double longest_hop = 0;
  for (const SearchPlan& search : searches) {
    if (search.role != SearchPlan::Role::detections) continue;
    if (search.bank.chain && search.bank.chain->spectra > 0) {
      slot = std::min(slot, slot_for_spectra(search.bank, plan.input, job_trial_samples, share));
      continue;
    }
    const double hop = static_cast<double>(search.bank.hop) * search.decimation();
    const double work_share = search.bank.screen ? search.bank.screen->work_share : 1;
    work_per_sample += work_share * trial_samples_per_frame(search.bank, input.channels) / hop;
    longest_hop = std::max(longest_hop, hop);
  }
  if (work_per_sample > 0 || std::isinf(slot)) {
    slot = std::min({slot, std::max({job_trial_samples / work_per_sample, longest_hop, 4096.0}),
                     std::max(max_samples / std::max(plan.input.frequency_channels, 1U), 1.0)});
  }
  plan.input.slot_samples = static_cast<std::uint32_t>(slot);

  for (const SearchPlan& search : searches) {
    BankPlan& bank = plan.banks.emplace_back(search.bank);
    const double hops = std::ceil(slot / (static_cast<double>(bank.hop) * search.decimation()));
    bank.max_frames = static_cast<std::uint32_t>(hops);
    if (bank.chain && bank.integrate > 1) bank.max_frames = std::min(bank.max_frames, bank.integrate);
    if (bank.chain) continue;
    // A screened bank seldom computes all the rows that it has room for.
    const double rows = bank.screen ? max_rows / 4 : max_rows;
    const double spans = (bank.returns_rows() ? kMaxValues / bank.cells : rows) / bank.span_rows();
    const double frames = std::min({hops, std::max(spans, 1.0) * bank.integrate, 2 * max_samples / bank.length});
    bank.max_frames = static_cast<std::uint32_t>(std::max(frames, 1.0));
  }
  return plan;
}

}  // namespace dechirp
