#include "signal/simulator.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "signal/delay_law.hpp"

namespace dechirp {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;

/// SplitMix64's output function: a generator that can be read at any position.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EB;
  return x ^ (x >> 31U);
}

void write_noise(const Scene& scene, std::int64_t first, std::span<Iq> samples) {
  const std::uint64_t origin = scramble(scene.seed);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::uint64_t bits = scramble(origin + (first + i) * 0x9E3779B97F4A7C15);
    const float power = -std::log(static_cast<float>((bits >> 24U) + 1) * 0x1p-40F);
    const float angle = static_cast<float>(bits & 0xFFFFFFU) * static_cast<float>(kTwoPi * 0x1p-24);
    samples[i] = std::polar(static_cast<float>(scene.noise_rms) * std::sqrt(std::abs(power)), angle);
  }
}

/// Adds `value(index)` to the samples that lie in [start, end).
template <class Value>
void add(std::int64_t first, std::span<Iq> samples, std::int64_t start, std::int64_t end, Value value) {
  for (std::int64_t n = std::max(first, start); n < std::min(end, first + std::ssize(samples)); ++n) {
    samples[n - first] += Iq(value(n));
  }
}

void add_chirp(const Scene& scene, const PlantedChirp& chirp, std::int64_t first, std::span<Iq> samples) {
  const std::int64_t centre = chirp.start + chirp.length / 2;
  add(first, samples, chirp.start, chirp.start + chirp.length, [&](std::int64_t n) {
    const double t = static_cast<double>(n - centre) / scene.sample_rate_hz;
    return std::polar(chirp.amplitude, kTwoPi * (chirp.offset_hz + chirp.rate_hz_per_s * t / 2) * t);
  });
}

/// A long sweep is a whistle, whose frequency at each moment is the one that the delay law has arrive then. A short
/// one has no such single frequency, so it is summed from tones across the band, each with its delay.
void add_pulse(const Scene& scene, const PlantedPulse& pulse, std::int64_t first, std::span<Iq> samples) {
  constexpr double kShortSweep = 256;
  constexpr int kTones = 1024;
  const double rate = scene.sample_rate_hz;
  const double center = scene.center_frequency_hz;
  const auto arrival = [&](double offset_hz) {
    return pulse.index + (pulse.dm == 0 ? 0 : rate * dm_delay_s(pulse.dm, center + offset_hz, center));
  };
  const double start = std::min(arrival(rate / 2), arrival(-rate / 2));
  const double end = std::max(arrival(rate / 2), arrival(-rate / 2));
  // The phase, in turns, of the tone at an offset, t seconds after the pulse's index.
  const auto turns = [&](double offset_hz, double t) {
    return offset_hz * t + (pulse.dm == 0 ? 0 : pulse.dm * turns_per_dm(offset_hz, center));
  };
  if (end - start < kShortSweep) {
    const std::int64_t middle = std::llround(pulse.index);
    add(first, samples, middle - kTones / 2, middle + kTones / 2, [&](std::int64_t n) {
      std::complex<double> sum;
      for (int k = 0; k < kTones; ++k) {
        sum += std::polar(1.0, kTwoPi * turns(((k + 0.5) / kTones - 0.5) * rate, (n - pulse.index) / rate));
      }
      return sum * (std::sqrt(pulse.energy) / kTones);
    });
    return;
  }
  add(first, samples, std::llround(start), std::llround(end), [&](std::int64_t n) {
    const double t = (n - pulse.index) / rate;
    const double frequency = 1 / std::sqrt(t / (kDmConstantHz2S * pulse.dm) + 1 / (center * center));
    const double hz_per_s = std::pow(frequency, 3) / (2 * kDmConstantHz2S * std::abs(pulse.dm));
    return std::polar(std::sqrt(pulse.energy * hz_per_s) / rate, kTwoPi * turns(frequency - center, t));
  });
}

}  // namespace

void render(const Scene& scene, std::int64_t first, std::span<Iq> samples) {
  write_noise(scene, first, samples);
  for (const PlantedChirp& chirp : scene.chirps) add_chirp(scene, chirp, first, samples);
  for (const PlantedPulse& pulse : scene.pulses) add_pulse(scene, pulse, first, samples);
}

}  // namespace dechirp
