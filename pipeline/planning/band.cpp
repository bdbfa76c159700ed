#include <fmt/format.h>

#include <boost/math/special_functions/bessel.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/planning/steps.hpp"

namespace dechirp {
namespace {

constexpr double kMaxDecimation = 1U << 16U;
constexpr double kLeastOversampling = 1.05;
constexpr double kStopbandDb = 76;  // 70 dB with room for the error of Kaiser's formulas.

/// Here and below, frequencies are fractions of the sample rate.
std::size_t taps_for(double transition) {
  return 2 * static_cast<std::size_t>(std::ceil((kStopbandDb - 7.95) / (14.36 * transition) / 2)) + 1;
}

/// A Kaiser-windowed low-pass filter with unit gain, and `half` taps to either side of its centre.
std::vector<float> low_pass(double cutoff, int half) {
  constexpr double kBeta = 0.1102 * (kStopbandDb - 8.7);
  std::vector<double> taps;
  for (int n = -half; n <= half; ++n) {
    const double phase = 2 * std::numbers::pi * cutoff * n;
    // The standard library's writes to a global, and two threads may plan at once.
    const double window =
        boost::math::cyl_bessel_i(0, kBeta * std::sqrt(1 - std::pow(static_cast<double>(n) / half, 2)));
    taps.push_back(window * (n == 0 ? 1 : std::sin(phase) / phase));
  }
  const double gain = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= gain;
  return {taps.begin(), taps.end()};
}

}  // namespace

void plan_band(SearchPlan& plan) {
  const Stream& input = plan.stream;
  const double rate = input.sample_rate_hz;
  // Real samples hold one side of the spectrum: that above the centre, or with a lower sideband that below.
  const bool lower = plan.stream.is_lower_sideband();
  const double lowest = input.format.is_complex || lower ? -rate / 2 : 0;
  const double highest = input.format.is_complex || !lower ? rate / 2 : 0;
  plan.passband = {rate, 0, lowest, highest};
  if (!plan.settings.band) return;

  const BandSettings& band = *plan.settings.band;
  const double offset = band.center_hz - input.center_frequency_hz;
  const double slack = 1e-9 * rate;
  if (offset - band.width_hz / 2 < lowest - slack || offset + band.width_hz / 2 > highest + slack) {
    refuse(plan, fmt::format("the band from {} to {} Hz is not inside the input, which covers {} to {} Hz. Move or "
                             "narrow the band, or set input.center_frequency_hz.",
                             band.center_hz - band.width_hz / 2, band.center_hz + band.width_hz / 2,
                             input.center_frequency_hz + lowest, input.center_frequency_hz + highest));
  }
  const double decimation =
      band.decimation ? *band.decimation : std::max(1.0, std::floor(rate / (1.25 * band.width_hz)));
  if (decimation > kMaxDecimation) {
    refuse(plan, fmt::format("decimating by {} is over the limit of {}. Widen the band or set band.decimation.",
                             decimation, kMaxDecimation));
  }
  const double tuned_rate = rate / decimation;
  if (decimation > 1 && tuned_rate < kLeastOversampling * band.width_hz) {
    refuse(plan, fmt::format("band.decimation {} leaves {} samples a second for a band of {} Hz. Lower it to {}.",
                             decimation, tuned_rate, band.width_hz,
                             std::max(1.0, std::floor(rate / (kLeastOversampling * band.width_hz)))));
  }
  plan.passband = {tuned_rate, offset, -band.width_hz / 2, band.width_hz / 2};
  // The transition may alias onto itself, because conditioning masks everything outside the band.
  plan.bank.tuner = {
      .decimation = static_cast<std::uint32_t>(decimation),
      .shift = to_turns(offset / rate),
      .taps = std::vector<float>(decimation == 1 ? 1 : taps_for((tuned_rate - band.width_hz) / rate), 1)};
}

void design_filter(SearchPlan& plan) {
  if (!plan.bank.tuner || plan.decimation() == 1) return;
  std::vector<float>& taps = plan.bank.tuner.value().taps;
  taps = low_pass(0.5 / static_cast<double>(plan.decimation()), static_cast<int>(taps.size() / 2));
}

}  // namespace dechirp
