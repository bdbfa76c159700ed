#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "signal/simulator.hpp"

namespace dechirp::test {

/// Settings for one search, named "s", whose keys are `search`, on a cf32 stream of 2.5 MS/s at 1420 MHz.
/// `overrides` are `--set` arguments.
Settings one_search(const std::string& search, const std::vector<std::string>& overrides = {});

/// For `one_search`: integrated frames, a band with frames that leave samples out, and a series.
inline constexpr const char* kThreeSearches = R"(
  kind = "drift"
  fft_length = 4096
  hop = 3000
  integrate = 2
  rate_hz_per_s = { min = -2e6, max = 2e6 }
  [[search]]
  name = "narrow"
  kind = "drift"
  fft_length = 512
  hop = 700
  band = { center_hz = 1420.3e6, width_hz = 2e5 }
  rate_hz_per_s = [0]
  [[search]]
  name = "pulses"
  kind = "dispersion"
  dm = { min = 49.8, max = 50.2 }
)";

/// Noise of power 1 on that stream.
Scene quiet_scene(std::uint64_t seed = 1);
/// Something for each of kThreeSearches in the first 200,000 samples.
Scene busy_scene();
std::vector<Iq> samples_of(const Scene& scene, std::int64_t count);
std::vector<std::byte> to_wire(SampleFormat format, std::span<const Iq> samples);

/// Tilts and ripples the spectrum by about 12 dB.
void colour(std::vector<Iq>& samples);
/// Adds a GPS code of the given amplitude whose periods start at `delay`.
void add_gps(std::vector<Iq>& samples, double sample_rate_hz, int prn, double delay, double doppler_hz,
             double amplitude);

}  // namespace dechirp::test
