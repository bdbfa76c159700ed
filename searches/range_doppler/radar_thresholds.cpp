#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "searches/range_doppler/ordered_cfar.hpp"
#include "searches/range_doppler/sweep_filter.hpp"

namespace dechirp::range_doppler {
namespace {

/// Neighbouring cells see nearly the same noise, and pass together as one peak.
double log_chance_for_rate(const SearchPlan& plan, const RadarMap& radar, const OrderedCfar& cfar, double cells) {
  constexpr double kSecondsPerHour = 3600;
  const double maps = kSecondsPerHour * plan.passband.sample_rate_hz / plan.bank.hop;
  const double log_p = std::log(plan.settings.false_alarms_per_hour) - std::log(maps * cells);
  const double level = cfar.ratio_at(log_p) * cfar.level() * cfar.powers;
  const double height = 2 * std::pow(std::max(level - cfar.powers, 1.0), 2) / level;
  const double in_range = PointResponse::in_range(plan, radar).correlation(1 / radar.oversampling());
  const double in_doppler = PointResponse::in_doppler(radar.keys.window).correlation(1);
  return log_p - std::log(smooth_novelty(in_range, height) * smooth_novelty(in_doppler, height));
}

}  // namespace

/// The masks of a deramped input are of its tones, and so of ranges. Real samples have each tone on both sides.
std::vector<bool> RadarMap::searched_columns(const SearchPlan& plan) const {
  std::vector<bool> searched(plan.bank.chain_of<SweepMap>().columns);
  std::fill(searched.begin() + first_column, searched.begin() + end_column, true);
  if (!keys.deramped) return searched;
  const auto mask_tones = [&](double one_hz, double other_hz) {
    const auto column = [&](double hz) { return (-hz / keys.rate_hz_per_s - first_delay_s) / step_s; };
    const auto [first, last] = std::ranges::minmax({column(one_hz), column(other_hz)});
    const auto place = [&](double c) {
      return searched.begin() + std::llround(std::clamp<double>(c, 0, searched.size()));
    };
    std::fill(place(first), place(last + 1), false);
  };
  for (const FrequencyRange& mask : plan.settings.mask_hz) {
    const Interval tones{mask.min - plan.stream.center_frequency_hz, mask.max - plan.stream.center_frequency_hz};
    const double alias_hz = std::copysign(plan.stream.sample_rate_hz, keys.rate_hz_per_s);
    mask_tones(tones.min, tones.max);
    plan.stream.format.is_complex ? mask_tones(tones.min - alias_hz, tones.max - alias_hz)
                                  : mask_tones(-tones.min, -tones.max);
  }
  return searched;
}

void RadarMap::tabulate(SearchPlan& plan) const {
  constexpr double kTestPeaks = 300;
  constexpr double kHighestRatio = 1e30;
  const std::vector<bool> searched = searched_columns(plan);
  const auto columns = static_cast<double>(std::count(searched.begin(), searched.end(), true));
  if (columns == 0) refuse(plan, "the masks cover all of its ranges. Mask less.");
  auto& map = plan.bank.edit_chain<SweepMap>();
  design_sweep_filter(plan, *this, map);

  const SearchSettings& settings = plan.settings;
  const OrderedCfar cfar{plan.cell_powers(), map.cfar.references()};
  const double bins = map.sweeps - (keys.remove_clutter ? 2 * kClutterBins + 1 : 0);
  const double ratio = settings.threshold_db ? std::pow(10, *settings.threshold_db / 10) / cfar.level()
                       : settings.threshold_sigma
                           ? (1 + *settings.threshold_sigma / std::sqrt(cfar.powers)) / cfar.level()
                           : cfar.ratio_at(log_chance_for_rate(plan, *this, cfar, columns * bins));
  plan.log_false_alarm = cfar.log_chance(ratio);
  map.cfar.threshold = static_cast<float>(std::min(ratio, kHighestRatio));
  map.cfar.test_threshold = static_cast<float>(cfar.ratio_at(std::log(kTestPeaks / static_cast<double>(map.cells()))));
}

std::vector<std::pair<std::string, std::string>> RadarMap::explain(const SearchPlan& plan) const {
  const SweepMap& map = plan.bank.chain_of<SweepMap>();
  const OrderedCfar cfar{plan.cell_powers(), map.cfar.references()};
  const double bin_hz = keys.doppler_bin_hz();
  const double fastest_hz = bin_hz * keys.sweeps / 2;
  const double m_s_per_hz = kMetresPerDelayS / (plan.stream.center_frequency_hz + swept_hz.middle());
  return {{"sweeps", fmt::format("{} to a map, one every {:.6g} s and {:.7g} samples; {}, over {:.4g} Hz", keys.sweeps,
                                 keys.period_s(), std::ldexp(static_cast<double>(map.period), -32),
                                 keys.deramped ? "deramped" : "as received", swept_hz.width())},
          {"range", fmt::format("cells of {:.4g} m, ambiguous beyond {:.6g} m", resolution_s * kMetresPerDelayS,
                                ambiguity_s * kMetresPerDelayS)},
          {"Doppler", fmt::format("cells of {:.4g} Hz, ambiguous beyond {:.6g} Hz either way; clutter is {}", bin_hz,
                                  fastest_hz, keys.remove_clutter ? "removed" : "reported")},
          {"velocity", plan.stream.center_frequency_hz > 0
                           ? fmt::format("cells of {:.4g} m/s, ambiguous beyond {:.4g} m/s either way",
                                         bin_hz * m_s_per_hz, fastest_hz * m_s_per_hz)
                           : "unknown without input.center_frequency_hz"},
          {"threshold", fmt::format("snr_db {:.2f} by the median of {} cells: log10_p {:.2f} in each cell",
                                    10 * std::log10(map.cfar.threshold * cfar.level()), cfar.references,
                                    plan.log_false_alarm / std::numbers::ln10)}};
}

}  // namespace dechirp::range_doppler
