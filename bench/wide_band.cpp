#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "bench/telescopes.hpp"
#include "cli/noise_loop.hpp"
#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"
#include "signal/delay_law.hpp"

// 400 MHz of 8-bit voltages in two polarisations at 1.4 GHz, DM 0 to 2000, from 64 us.
namespace dechirp::bench {
namespace {

constexpr double kWideRateHz = 400e6;
constexpr double kWideCenterHz = 1400e6;
/// One sweep is 4 GB of samples, so the stream holds a pulsar of this period, in samples, and is one period over and
/// over.
constexpr std::uint32_t kPulsarPeriod = 1U << 25U;
constexpr double kPulsarDm = 1900;
constexpr std::uint32_t kPulsarWidth = 100'000;
constexpr std::uint32_t kPulsarPhase = 10'000'000;
constexpr double kPulsarSigma = 30;

/// The pulse is a burst of noise, the same in both polarisations, and is dispersed around the period.
std::vector<std::byte> pulsar_period(const Settings& settings) {
  constexpr std::size_t kPiece = 1 << 16;
  AlignedVector<Iq> pulse(kPulsarPeriod);
  AlignedVector<Iq> spectrum(kPulsarPeriod);
  const double power = kPulsarSigma / std::sqrt(2.0 * kPulsarWidth);
  render({.noise_rms = std::sqrt(power), .seed = 9}, 0,
         std::span(pulse).subspan(kPulsarPhase - kPulsarWidth / 2, kPulsarWidth));
  Fft<float>(kPulsarPeriod, Direction::forward)(pulse.data(), spectrum.data());
  for (std::uint32_t k = 0; k < kPulsarPeriod; ++k) {
    const double offset_hz = static_cast<double>(signed_bin(k, kPulsarPeriod)) * kWideRateHz / kPulsarPeriod;
    const double turns = kPulsarDm * turns_per_dm(offset_hz, kWideCenterHz);
    const auto radians = static_cast<float>(2 * std::numbers::pi * (turns - std::floor(turns)));
    spectrum[k] = times(spectrum[k], std::polar(1.0F / kPulsarPeriod, radians));
  }
  Fft<float>(kPulsarPeriod, Direction::inverse)(spectrum.data(), pulse.data());

  std::vector<std::byte> bytes(std::size_t{kPulsarPeriod} * settings.input.sample_bytes());
  std::vector<Iq> values(2 * kPiece);
  for (std::size_t first = 0; first < kPulsarPeriod; first += kPiece) {
    render({}, static_cast<std::int64_t>(2 * first), values);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = (values[i] + pulse[first + i / 2]) * float{kWireNoiseRms};
    pack(settings.input.format, values, std::span(bytes).subspan(first * settings.input.sample_bytes()));
  }
  return bytes;
}

/// The stream begins in the middle of many sweeps. Those after them are whole.
Json judge_pulsar(const std::vector<Detection>& detections) {
  const double whole_from_s = -dm_delay_s(kPulsarDm, kWideCenterHz + kWideRateHz / 2, kWideCenterHz);
  double sigmas = 0;
  int pulses = 0;
  for (const Detection& detection : detections) {
    const bool is_in_phase = std::abs(detection.index % kPulsarPeriod - std::int64_t{kPulsarPhase}) < kPulsarWidth;
    if (detection.time_s < whole_from_s || !is_in_phase || std::abs(detection.number("dm") - kPulsarDm) > 0.5) continue;
    sigmas += detection.sigma;
    ++pulses;
  }
  if (pulses == 0) throw std::runtime_error("it missed the planted pulses, so its speed is not reported");
  return {{"sigma_kept", sigmas / pulses / kPulsarSigma},
          {"found", fmt::format("{} pulse(s) at DM {}", pulses, kPulsarDm)}};
}

}  // namespace

TelescopeWorkload wide_band() {
  return {.name = "wide-band",
          .toml = fmt::format("[input]\nformat = 'ci8'\nchannels = 2\nsample_rate_hz = {}\ncenter_frequency_hz = {}\n"
                              "[[search]]\nname = 'wide-band'\nkind = 'dispersion'\ndm = {{ min = 0, max = 2000 }}\n"
                              "min_width_s = 64e-6\n",
                              kWideRateHz, kWideCenterHz),
          .opening = {},
          .judge = judge_pulsar,
          .loop = pulsar_period};
}

}  // namespace dechirp::bench
