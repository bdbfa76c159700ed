#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "signal/iq.hpp"

namespace dechirp {

/// A linear sweep, or with no rate a tone, over the samples [start, start + length).
struct PlantedChirp {
  std::int64_t start = 0;
  std::int64_t length = 0;
  /// From the centre frequency, at sample `start + length / 2`.
  double offset_hz = 0;
  double rate_hz_per_s = 0;
  double amplitude = 1;
};

/// An impulse across the whole band, as the delay law smears it.
struct PlantedPulse {
  /// Where it arrives at the centre frequency; may lie between samples.
  double index = 0;
  double dm = 0;
  /// The sum of its samples' powers. Over the noise power, this is its signal-to-noise ratio once dedispersed.
  double energy = 1;
};

/// What a simulated radio receives.
struct Scene {
  double sample_rate_hz = 1;
  double center_frequency_hz = 0;
  /// The root of the mean power of the white Gaussian noise.
  double noise_rms = 1;
  std::uint64_t seed = 1;
  std::vector<PlantedChirp> chirps{};
  std::vector<PlantedPulse> pulses{};
};

/// Writes the scene's samples from `first` on. Each depends on its index alone, however the stream is cut.
void render(const Scene& scene, std::int64_t first, std::span<Iq> samples);

}  // namespace dechirp
