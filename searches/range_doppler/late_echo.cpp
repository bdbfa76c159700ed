#include "searches/range_doppler/late_echo.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dechirp::range_doppler {
namespace {

/// Of a window's whole weight, the share that lies in its first part.
double leading_weight(const CosineWindow& window, double part) {
  const double middle = window.at(part / 2 - 0.5);
  return part * (window.at(-0.5) + 4 * middle + window.at(part - 0.5)) / 6 / window.a[0];
}

}  // namespace

LateEcho::LateEcho(const SearchPlan& plan, const RadarMap& radar, double column) {
  constexpr double kLeastPart = 1e-3;
  /// The window's slope adds to its step.
  constexpr double kMargin = 1.3;
  const RadarSearch& keys = radar.keys;
  const double delay_s = radar.delay_s(column);
  const double late = delay_s / keys.sweep_s;
  if (!keys.deramped || late < kLeastPart || late > 0.5) return;
  radar_ = &radar;
  const double scale = kMargin / (1 - leading_weight(keys.window, late));
  const auto stretch = [&](double tone_delay_s, double part) {
    const double steps = keys.window.at(-0.5) + keys.window.at(part - 0.5);
    return Stretch{tone_delay_s, scale * leading_weight(keys.window, part),
                   scale * steps / (2 * std::numbers::pi * keys.window.a[0])};
  };
  stretches_[0] = stretch(delay_s, late);
  if (delay_s > keys.idle_s && plan.stream.format.is_complex)
    stretches_[1] = stretch(delay_s - keys.period_s(), (delay_s - keys.idle_s) / keys.sweep_s);
  const double samples = (keys.idle_sampled ? keys.period_s() : keys.sweep_s) * plan.stream.sample_rate_hz;
  alias_bins_ = std::remainder(keys.rate_hz_per_s > 0 ? -samples : samples, 1.0) * keys.sweeps;
}

double LateEcho::amplitude_at(double column, double bins, const PointResponse& in_doppler, double run_share) const {
  constexpr double kErrorBins = 0.125;
  if (radar_ == nullptr) return 0;
  double amplitude = 0;
  for (const Stretch& stretch : stretches_) {
    const double apart_s = radar_->delay_s(column) - stretch.delay_s;
    const double below = std::floor(apart_s / radar_->ambiguity_s);
    for (const double aliases : {below, below + 1}) {
      const double cells = std::abs(apart_s - aliases * radar_->ambiguity_s) / radar_->resolution_s;
      const double beside = std::abs(std::remainder(bins - aliases * alias_bins_, radar_->keys.sweeps));
      amplitude += std::min(stretch.peak, stretch.skirt / std::max(cells, 0.25)) *
                   in_doppler.envelope(beside * run_share - kErrorBins);
    }
  }
  return amplitude;
}

}  // namespace dechirp::range_doppler
