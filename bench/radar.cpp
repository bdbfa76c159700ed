#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "bench/telescopes.hpp"
#include "cli/noise_loop.hpp"
#include "signal/turns.hpp"

// An FMCW radar at 500 MS/s, with maps of 256 sweeps of 2,048 samples at all their ranges.
namespace dechirp::bench {
namespace {

constexpr double kRadarRateHz = 500e6;
constexpr std::uint32_t kRadarSweep = 2048;
constexpr std::uint32_t kRadarSweeps = 256;
constexpr double kRadarSweepS = kRadarSweep / kRadarRateHz;
constexpr double kRadarSlope = 0.8 * kRadarRateHz / kRadarSweepS;
constexpr double kRadarMetresPerSample = 299'792'458 / kRadarRateHz / 2;

struct RadarTarget {
  double delay_samples;
  /// Whole, so that one map can be sent over and over.
  int doppler_bin;
  double db_a_sweep;
};
constexpr std::array kRadarTargets{RadarTarget{100.3, 0, 50}, RadarTarget{100.3, 20, 20}, RadarTarget{1500.6, -77, 5}};

std::vector<std::byte> radar_map(const Settings& settings, bool deramped) {
  std::vector<Iq> samples(std::size_t{kRadarSweep} * kRadarSweeps);
  render({}, 0, samples);
  for (std::size_t n = 0; n < samples.size(); ++n) {
    const auto time_s = [&](double delay) {
      return (std::fmod(n + kRadarSweep - delay, kRadarSweep) - kRadarSweep / 2.0) / kRadarRateHz;
    };
    for (const RadarTarget& target : kRadarTargets) {
      const double swept = deramped ? -kRadarSlope * target.delay_samples / kRadarRateHz * time_s(0)
                                    : kRadarSlope * std::pow(time_s(target.delay_samples), 2) / 2;
      const double turns = swept + static_cast<double>(n) * target.doppler_bin / static_cast<double>(samples.size());
      samples[n] += Iq(std::sqrt(std::pow(10, target.db_a_sweep / 10) / kRadarSweep) * unwind(to_turns(-turns)));
    }
    samples[n] *= float{kWireNoiseRms};
  }
  std::vector<std::byte> bytes(samples.size() * settings.input.sample_bytes());
  pack(settings.input.format, samples, bytes);
  return bytes;
}

Json judge_radar(const std::vector<Detection>& detections) {
  std::vector<Detection> first_map = detections;
  std::erase_if(first_map, [&](const Detection& one) { return one.index != detections.front().index; });
  const auto is_found_once = [&](const RadarTarget& target) {
    return std::ranges::count_if(first_map, [&](const Detection& one) {
             return std::abs(one.number("range_m") / kRadarMetresPerSample - target.delay_samples) < 0.5 &&
                    std::abs(one.number("doppler_hz") * kRadarSweeps * kRadarSweepS - target.doppler_bin) < 0.5;
           }) == 1;
  };
  if (first_map.size() != kRadarTargets.size() || !std::ranges::all_of(kRadarTargets, is_found_once))
    throw std::runtime_error("it did not find each planted target once, so its speed is not reported");
  return {{"found", fmt::format("{} targets, each once", first_map.size())}};
}

}  // namespace

TelescopeWorkload radar(bool deramped) {
  return {
      .name = deramped ? "deramped" : "radar",
      .toml = fmt::format("[input]\nformat = 'ci16_le'\nsample_rate_hz = {}\ncenter_frequency_hz = 77e9\n"
                          "[[search]]\nname = 'radar'\nkind = 'range_doppler'\nrate_hz_per_s = {:.15e}\nsweep_s = {}\n"
                          "sweeps = {}\nderamped = {}\n",
                          kRadarRateHz, kRadarSlope, kRadarSweepS, kRadarSweeps, deramped),
      .opening = {},
      .judge = judge_radar,
      .loop = [deramped](const Settings& settings) { return radar_map(settings, deramped); }};
}

}  // namespace dechirp::bench
