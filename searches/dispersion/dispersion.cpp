#include "searches/dispersion/dispersion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/joining/emitters.hpp"
#include "searches/dispersion/wide_band.hpp"
#include "signal/delay_law.hpp"

namespace dechirp::dispersion {
namespace {

constexpr std::array kFields{Field{"dm", Field::Type::real, "pc/cm^3", "DM", "DM {:.2f}"},
                             Field{"width", Field::Type::whole, "samples", "Width", ", width {}"},
                             Field{"width_s", Field::Type::real, "s", "Width", ""},
                             Field{"dm_error", Field::Type::real, "pc/cm^3", "DM error", ""},
                             Field{"reference_frequency_hz", Field::Type::real, "Hz", "Reference frequency", ""},
                             Field{"mjd", Field::Type::real, "d", "MJD", ""}};

std::uint32_t read_width(const config::Value& value) {
  const std::uint32_t width = value.count(1, kMaxFftLength);
  if (!std::has_single_bit(width)) {
    value.reject("a power of two", fmt::format("Use {} or {}.", std::bit_floor(width), std::bit_ceil(width)));
  }
  return width;
}

std::optional<double> read_width_s(const config::Value& table, const std::string& key_in_samples) {
  constexpr double kWidestS = 1000;
  const std::optional<config::Value> value = table.find(key_in_samples + "_s");
  if (value && table.find(key_in_samples))
    value->fail(fmt::format("and {} set the same width", key_in_samples), "Keep one of them.");
  return value ? std::optional(value->positive(kWidestS)) : std::nullopt;
}

std::uint32_t nearest_coherent_width(double samples) {
  return std::exp2(std::round(std::log2(std::clamp<double>(samples, 1, kMaxFftLength))));
}

std::shared_ptr<const Search> read(const config::Value& table, const std::filesystem::path& /*folder*/,
                                   SearchSettings& settings) {
  settings.trials = config::read_trials(table.require("dm", "{ min = 0, max = 100 }"));
  auto search = std::make_shared<DispersionSearch>();
  if (const auto value = table.find("max_width")) {
    search->max_width = read_width(*value);
    search->states_max_width = true;
  }
  search->min_width_s = read_width_s(table, "min_width");
  search->max_width_s = read_width_s(table, "max_width");
  if (const auto value = table.find("min_width")) {
    search->min_width = read_width(*value);
    if (search->min_width > search->max_width && !search->max_width_s) {
      value->reject(fmt::format("at most max_width, which is {}", search->max_width), "Raise max_width.");
    }
  }
  if (search->min_width_s && search->max_width_s && *search->min_width_s > *search->max_width_s) {
    table.require("min_width_s", "")
        .reject(fmt::format("at most max_width_s, which is {}", *search->max_width_s), "Raise max_width_s.");
  }
  return search;
}

}  // namespace

const SearchKind kKind{
    {"dispersion", kFields, "dm"}, {"dm", "min_width", "max_width", "min_width_s", "max_width_s"}, read};

EdgeDelays delays_per_dm(const SearchPlan& plan) {
  const Passband& band = plan.passband;
  const double center = plan.stream.center_frequency_hz + band.offset_hz;
  return {band.sample_rate_hz * dm_delay_s(1, center + band.low_hz, center),
          -band.sample_rate_hz * dm_delay_s(1, center + band.high_hz, center)};
}

BurstWidths DispersionSearch::burst_widths(const SearchPlan& plan) const {
  const double sample_s = 1 / plan.stream.sample_rate_hz;
  BurstWidths widths{.min_s = min_width_s.value_or(min_width * sample_s)};
  widths.max_s = max_width_s.value_or(states_max_width ? max_width * sample_s : std::max(widths.max_s, widths.min_s));
  return widths;
}

std::shared_ptr<const ChainSearch> DispersionSearch::outline_chain(SearchPlan& plan) const {
  if (!plan.stream.carries_powers()) return outline_wide_band(plan, *this);
  return outline_bursts(plan, band_of_powers(plan.stream), burst_widths(plan));
}

std::shared_ptr<Joiner> DispersionSearch::joiner(const SearchPlan& plan, double center_hz) const {
  return join_nothing(JoinGrid(plan, center_hz),
                      [](const Detection& /*detection*/, Signal& signal) { signal.class_name = "pulse"; });
}

void DispersionSearch::outline(SearchPlan& plan) const {
  const Passband& band = plan.passband;
  plan.min_width = min_width_s ? nearest_coherent_width(*min_width_s * band.sample_rate_hz) : min_width;
  plan.max_width = max_width_s ? nearest_coherent_width(*max_width_s * band.sample_rate_hz) : max_width;
  if (!max_width_s && !states_max_width) plan.max_width = std::max(plan.max_width, plan.min_width);
  plan.min_width = std::min(plan.min_width, plan.max_width);
  const double center = plan.stream.center_frequency_hz + band.offset_hz;
  if (center <= 0 || center + band.low_hz <= 0) {
    refuse(plan, fmt::format("dispersion needs the sky frequency, but the band starts at {} Hz. Set "
                             "input.center_frequency_hz, or a band that lies above 0 Hz.",
                             center + band.low_hz));
  }
  const auto [late, early] = delays_per_dm(plan);
  const double default_step = plan.min_width / (late + early);
  if (!std::isnormal(default_step) || default_step < 0) {
    refuse(plan, fmt::format("dispersion cannot be worked out across {:g} Hz at {:g} Hz. Check "
                             "input.center_frequency_hz.",
                             band.high_hz - band.low_hz, center));
  }
  PhaseFilters trials;
  trials.step = choose_trials(plan, default_step);
  trials.scales = plan.trials;

  const auto [least, most] = std::ranges::minmax(plan.trials);
  const auto margin = [](double delay) {
    return static_cast<std::uint32_t>(std::min(std::ceil(delay + std::max<double>(0.1 * delay, kLeastMargin)), 2e9));
  };
  trials.lead = plan.lead = margin(std::max({most * early, -least * late, 0.0}));
  plan.tail = margin(std::max({most * late, -least * early, 0.0}));
  const double largest = std::max(most, -least);
  plan.briefest_signal_samples = std::min(std::max({least, -most, 0.0}) * (late + early), 2e9);
  choose_overlap_save(plan, fmt::format("dm {:.6g} sweeps {:.0f} samples at {:g} MHz", largest,
                                        largest * (late + early), center / 1e6));
  plan.bank.trials = std::move(trials);
}

void DispersionSearch::tabulate(SearchPlan& plan) const {
  const Passband& band = plan.passband;
  const double center = plan.stream.center_frequency_hz + band.offset_hz;
  auto& trials = std::get<PhaseFilters>(plan.bank.trials);
  for (std::uint32_t k = 0; k < plan.bank.length; ++k) {
    const double offset = static_cast<double>(signed_bin(k, plan.bank.length)) * band.sample_rate_hz / plan.bank.length;
    trials.unit_turns.push_back(turns_per_dm(std::clamp(offset, band.low_hz, band.high_hz), center));
  }
}

/// A change of DM moves energy across the two ends of a boxcar: smoothly while the sweep changes by a sample or two,
/// and from then on as a random walk.
Chances DispersionSearch::chances(const SearchPlan& plan) const {
  const double rate_hz = plan.passband.sample_rate_hz;
  const EdgeDelays delays = delays_per_dm(plan);
  const double share = usable_share(plan);
  // In independent samples, as are the widths below.
  const double sweep_per_dm = share * (delays.late + delays.early);
  const std::uint32_t narrowest = plan.bank.boxcars.front().width;
  return [=, gaps = trial_gaps(plan.trials)](std::uint32_t width, double height) {
    constexpr double kSmoothSweep = 1.5;
    const double samples = std::max(1.0, share * width);
    double trials = 1;
    for (const auto& [gap, count] : gaps) {
      const double sweep = gap * sweep_per_dm;
      const double stride = std::max(sweep, kSmoothSweep);
      const double rough = rough_novelty(stride / (8 * samples), height) * sweep / stride;
      const double smooth = smooth_novelty(1 - (1 - mismatch_correlation({}, sweep, 0)) / samples, height);
      trials += count * std::min(rough, smooth);
    }
    // Boxcars narrower than the band resolves all see the same noise, and the narrowest has counted it.
    const double step = std::max(1U, width / 2);
    const bool resolved = width > 1 && share * width >= 1;
    const double next_window = resolved ? 0.7 : std::abs(band_correlation(share, step));
    const double own = resolved || width == narrowest ? 1 : std::pow(share * width, 2);
    return own * rate_hz / step * smooth_novelty(next_window, height) * trials;
  };
}

std::optional<SweepLaw> DispersionSearch::sweep_law(const SearchPlan& plan) const {
  const double largest = std::max(-plan.trials.front(), plan.trials.back());
  if (largest == 0) return std::nullopt;
  const Passband& band = plan.passband;
  const EdgeDelays delays = delays_per_dm(plan);
  const double seconds_per_dm = (delays.late + delays.early) / band.sample_rate_hz;
  const double rate_at_dm_1 = (band.low_hz - band.high_hz) / seconds_per_dm;
  return SweepLaw{kKind.trial,
                  plan.trials.front(),
                  plan.trials.back(),
                  -rate_at_dm_1 / largest,
                  largest * seconds_per_dm,
                  [rate_at_dm_1](double hz_per_s) { return rate_at_dm_1 / hz_per_s; }};
}

/// A pulse that is wider than what the range of DMs can smear does as well at any of them. So does one that fills the
/// widest boxcar because its DM is far off, but only its sweep can tell that.
bool DispersionSearch::resolves_trials(const SearchPlan& plan, const Detection& detection) const {
  const EdgeDelays delays = delays_per_dm(plan);
  const double smear = (plan.trials.back() - plan.trials.front()) * (delays.late + delays.early);
  return smear * static_cast<double>(plan.decimation()) >= 2 * detection.number("width");
}

}  // namespace dechirp::dispersion
