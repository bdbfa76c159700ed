#include "searches/range_doppler/sweep_filter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/host/fft.hpp"

namespace dechirp::range_doppler {
namespace {

constexpr std::size_t kAperturePoints = 2048;
constexpr std::size_t kStepsPerCell = 8;

std::vector<double> window_points(const CosineWindow& window) {
  std::vector<double> weights(kAperturePoints);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = window.at((i + 0.5) / kAperturePoints - 0.5);
  return weights;
}

/// The masks' gains at frequencies from the input's centre. A notch with sheer sides would ring beyond the sweep's
/// ends, so they slope over twice what a sweep can resolve in passing.
std::vector<double> mask_gains(const SearchPlan& plan, const RadarMap& radar, double first_hz, double step_hz,
                               std::size_t count) {
  const double side = 2 * std::sqrt(std::abs(radar.keys.rate_hz_per_s)) / step_hz;
  const auto place = [&](double sky_hz) { return (sky_hz - plan.stream.center_frequency_hz - first_hz) / step_hz; };
  const auto inside = [&](double at) { return static_cast<std::size_t>(std::clamp<double>(std::ceil(at), 0, count)); };
  std::vector<double> gains(count, 1);
  for (const FrequencyRange& mask : plan.settings.mask_hz) {
    const Interval masked{place(mask.min), place(mask.max)};
    for (std::size_t i = inside(masked.min - side); i < inside(masked.max + side); ++i) {
      const double away = std::max({masked.min - i, i - masked.max, 0.0}) / side;
      gains[i] = std::min(gains[i], std::pow(std::sin(std::numbers::pi / 2 * away), 2));
    }
  }
  return gains;
}

/// Of the windowed sweep as it is received with no delay.
AlignedVector<std::complex<double>> sweep_spectrum(const SearchPlan& plan, const RadarMap& radar,
                                                   std::uint32_t length) {
  const RadarSearch& keys = radar.keys;
  AlignedVector<std::complex<double>> sweep(length);
  AlignedVector<std::complex<double>> spectrum(length);
  for (std::uint32_t n = 0; n < length; ++n) {
    const double time_s = n / plan.passband.sample_rate_hz - keys.sweep_s / 2;
    const double hz = keys.rate_hz_per_s * time_s;
    const double weight = keys.window.at((hz - radar.swept_hz.middle()) / radar.swept_hz.width());
    sweep[n] = weight * unwind(to_turns((plan.passband.offset_hz - hz / 2) * time_s));
  }
  Fft<double>(length, Direction::forward)(sweep.data(), spectrum.data());
  return spectrum;
}

void design_matched_filter(const SearchPlan& plan, const RadarMap& radar, SweepMap& map) {
  constexpr double kLeastShare = 0.02;
  const double bin_hz = plan.passband.sample_rate_hz / map.length;
  const AlignedVector<std::complex<double>> spectrum = sweep_spectrum(plan, radar, map.length);
  const std::vector<double> gains =
      mask_gains(plan, radar, plan.passband.offset_hz + map.first_bin * bin_hz, bin_hz, map.picked);
  double whole = 0;
  double kept = 0;
  for (std::int64_t j = 0; j < map.picked; ++j) {
    const std::int64_t bin = map.first_bin + j;
    const std::complex<double> value = spectrum[(bin % map.length + map.length) % map.length];
    whole += std::norm(value);
    kept += std::norm(gains[j] * value);
    map.response.emplace_back(gains[j] * std::conj(value) * unwind(to_turns(-bin_hz * bin * radar.first_delay_s)));
  }
  if (kept < kLeastShare * whole) refuse(plan, "the masks cover nearly all of the sweep. Mask less.");
  for (Iq& value : map.response) value /= static_cast<float>(std::sqrt(kept * map.length));
}

}  // namespace

void design_sweep_filter(const SearchPlan& plan, const RadarMap& radar, SweepMap& map) {
  if (map.filters) return design_matched_filter(plan, radar, map);
  const double scale = 1 / std::sqrt(map.samples * map.window.mean_square());
  for (std::uint32_t n = 0; n <= map.samples; ++n)
    map.taper.push_back(static_cast<float>(scale * map.window.at(static_cast<double>(n) / map.samples - 0.5)));
}

/// Off by some delay, the echo times the filter is a tone. It sums to its amplitude where it breaks off, over
/// 2 sin(pi f / rate). The sweep before or after adds its own.
std::vector<double> sidelobes_from_ends(const SearchPlan& plan, const RadarMap& radar) {
  constexpr double kMargin = 1.1;
  const RadarSearch& keys = radar.keys;
  const double slope = std::abs(keys.rate_hz_per_s);
  const double rate_hz = plan.stream.sample_rate_hz;
  const double weight = keys.window.a[0] * radar.swept_hz.width() / slope * rate_hz;
  const auto window_at = [&](double hz) {
    return keys.window.at((hz - radar.swept_hz.middle()) / radar.swept_hz.width());
  };
  const auto from_one_sweep = [&](double delay_s) {
    const double tone_hz = slope * std::max(delay_s, radar.resolution_s);
    const double end_hz = slope * keys.sweep_s / 2 - tone_hz;
    const double terms = std::max(2 * weight * std::abs(std::sin(std::numbers::pi * tone_hz / rate_hz)), 1.0);
    return std::max(window_at(end_hz), window_at(-end_hz)) / terms;
  };
  std::vector<double> amplitudes(plan.bank.chain_of<SweepMap>().columns + 1);
  for (std::size_t columns = 0; !keys.deramped && columns < amplitudes.size(); ++columns) {
    const double delay_s = static_cast<double>(columns) * std::abs(radar.step_s);
    amplitudes[columns] = kMargin * (from_one_sweep(delay_s) + from_one_sweep(radar.ambiguity_s - delay_s));
  }
  return amplitudes;
}

/// That fraction is a sawtooth from sweep to sweep, whose harmonics fall as 1 / k.
std::vector<double> spurs_of_ends(const SearchPlan& plan, const RadarMap& radar) {
  constexpr int kHarmonics = 16;
  constexpr int kLobeBins = 2;
  const RadarSearch& keys = radar.keys;
  const double rate_hz = plan.stream.sample_rate_hz;
  const double first_share = std::min(std::abs(keys.rate_hz_per_s) * keys.sweep_s / rate_hz, 1.0) / 2;
  const double fraction = std::remainder(radar.ambiguity_s * rate_hz, 1.0);
  std::vector<double> shares(keys.sweeps + 1);
  for (int k = 1; k <= kHarmonics; ++k) {
    const std::int64_t middle = std::llround(std::abs(std::remainder(k * fraction, 1.0)) * keys.sweeps);
    for (std::int64_t bins = middle - kLobeBins; middle > 0 && bins <= middle + kLobeBins; ++bins) {
      for (const std::int64_t apart : {std::abs(bins), keys.sweeps - std::abs(bins)})
        shares[apart] = std::max(shares[apart], first_share / k);
    }
  }
  return shares;
}

PointResponse PointResponse::in_range(const SearchPlan& plan, const RadarMap& radar) {
  std::vector<double> weights = window_points(radar.keys.window);
  if (!radar.keys.deramped) {
    const double step_hz = radar.swept_hz.width() / kAperturePoints;
    const std::vector<double> gains =
        mask_gains(plan, radar, radar.swept_hz.min + step_hz / 2, step_hz, kAperturePoints);
    std::ranges::transform(weights, gains, weights.begin(), std::multiplies{});
  }
  return PointResponse(std::move(weights));
}

PointResponse PointResponse::in_doppler(const CosineWindow& window) { return PointResponse(window_points(window)); }

PointResponse::PointResponse(std::vector<double> weights)
    : weights_(std::move(weights)), envelope_(kAperturePoints * kStepsPerCell / 2) {
  AlignedVector<std::complex<double>> padded(weights_.begin(), weights_.end());
  padded.resize(kAperturePoints * kStepsPerCell);
  AlignedVector<std::complex<double>> response(padded.size());
  Fft<double>(padded.size(), Direction::forward)(padded.data(), response.data());
  double highest = 0;
  for (std::size_t i = envelope_.size(); i-- > 0;)
    envelope_[i] = highest = std::max(highest, std::sqrt(std::norm(response[i]) / std::norm(response[0])));
}

double PointResponse::envelope(double cells) const {
  return envelope_[static_cast<std::size_t>(std::clamp<double>(cells * kStepsPerCell, 0, envelope_.size() - 1))];
}

double PointResponse::correlation(double cells) const {
  std::complex<double> sum;
  for (std::size_t i = 0; i < weights_.size(); ++i)
    sum += weights_[i] * weights_[i] * unwind(to_turns(cells * i / kAperturePoints));
  return std::abs(sum) / std::inner_product(weights_.begin(), weights_.end(), weights_.begin(), 0.0);
}

}  // namespace dechirp::range_doppler
