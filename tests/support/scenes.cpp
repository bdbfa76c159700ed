#include "tests/support/scenes.hpp"

#include <cmath>
#include <numbers>

#include "config/configuration.hpp"
#include "searches/kinds.hpp"
#include "signal/gps_code.hpp"

namespace dechirp::test {

Settings one_search(const std::string& search, const std::vector<std::string>& overrides) {
  const std::string head = R"(
    [input]
    format = "cf32_le"
    sample_rate_hz = 2.5e6
    center_frequency_hz = 1420e6
    on_overload = "wait"
    [[search]]
    name = "s"
  )";
  return Configuration(head + search, "test.toml", overrides).settings(search_kinds());
}

Scene quiet_scene(std::uint64_t seed) { return {.sample_rate_hz = 2.5e6, .center_frequency_hz = 1420e6, .seed = seed}; }

Scene busy_scene() {
  Scene scene = quiet_scene();
  scene.chirps = {{0, 200'000, 3e5, 1e5, 0.3}};
  for (int i = 0; i < 10; ++i) scene.pulses.push_back({10'000.0 + 20'000 * i, 50, 500});
  return scene;
}

std::vector<Iq> samples_of(const Scene& scene, std::int64_t count) {
  std::vector<Iq> samples(count);
  render(scene, 0, samples);
  return samples;
}

std::vector<std::byte> to_wire(SampleFormat format, std::span<const Iq> samples) {
  std::vector<std::byte> bytes(samples.size() * format.bytes());
  pack(format, samples, bytes);
  return bytes;
}

void colour(std::vector<Iq>& samples) {
  for (std::size_t n = samples.size() - 1; n >= 2; --n) {
    samples[n] += Iq(0.45F, 0.3F) * samples[n - 1] - 0.15F * samples[n - 2];
  }
}

void add_gps(std::vector<Iq>& samples, double sample_rate_hz, int prn, double delay, double doppler_hz,
             double amplitude) {
  const auto code = gps_ca_code(prn);
  for (std::size_t n = 0; n < samples.size(); ++n) {
    const double t = static_cast<double>(n) / sample_rate_hz;
    const auto chip = static_cast<std::size_t>((t - delay / sample_rate_hz + 1) * kGpsChipRateHz + 1e-6) % kGpsChips;
    samples[n] += Iq(std::polar(amplitude, 2 * std::numbers::pi * doppler_hz * t)) * (code[chip] == 0 ? 1.0F : -1.0F);
  }
}

}  // namespace dechirp::test
