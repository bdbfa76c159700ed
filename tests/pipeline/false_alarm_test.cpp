#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

enum class Noise { white, coloured, eight_bit, with_gaps };
constexpr std::array kNoiseNames{"white", "coloured", "8-bit", "gaps"};

struct Bank {
  const char* name;
  const char* search;
  /// Of stream, enough for false alarms to be rare in any one span.
  double seconds;
  /// The rate over the request: the mean of this bank's row in docs/searches.md.
  double documented_ratio;
  std::vector<std::string> overrides{};

  friend void PrintTo(const Bank& bank, std::ostream* out) { *out << bank.name; }
};

const std::vector<Bank> kBanks{
    {"drift", "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = -2e7, max = 2e7 }", 1, 0.74},
    {"drift_oversampled",
     "kind = 'drift'\nfft_length = 4096\noversample = 2\nrate_hz_per_s = { min = -1e7, max = 1e7 }", 1, 0.85},
    {"drift_oversampled_windowed",
     "kind = 'drift'\nfft_length = 1024\noversample = 2\nwindow = 'hann'\nrate_hz_per_s = { min = -1e8, max = 1e8 }", 1,
     0.72},
    {"drift_short", "kind = 'drift'\nfft_length = 256\nrate_hz_per_s = { min = -3e9, max = 3e9, step = 1e8 }", 0.5,
     0.57},
    {"drift_integrated", "kind = 'drift'\nfft_length = 1024\nintegrate = 8\nrate_hz_per_s = { min = -2e7, max = 2e7 }",
     2, 0.61},
    {"drift_windowed_band",
     "kind = 'drift'\nfft_length = 1024\nwindow = 'hann'\nrate_hz_per_s = { min = -3e7, max = 3e7 }\n"
     "band = { center_hz = 1420.4e6, width_hz = 5e5 }",
     1, 0.94},
    {"dispersion", "kind = 'dispersion'\ndm = { min = 48, max = 52 }", 2, 0.97},
    {"dispersion_real",
     "kind = 'dispersion'\ndm = { min = 48, max = 52 }\nmax_width = 128",
     2,
     1.02,
     {"input.format=rf32_le"}},
    {"dispersion_narrow",
     "kind = 'dispersion'\ndm = { min = 0, max = 500 }\nband = { center_hz = 1420.2e6, width_hz = 1e5, decimation = 1 "
     "}",
     2, 0.74},
    {"replica_codes",
     "kind = 'replica'\nreplicas = ['gps-l1ca:1-4']\ndoppler_hz = { min = -1000, max = 1000, step = 250 }\nintegrate = "
     "2",
     1.5,
     0.88,
     {"input.sample_rate_hz=4e6"}},
    {"replica_sweep", "kind = 'replica'\nreplicas = ['sweep:-3e5:5e5:3e-4']\ndoppler_hz = { min = -9e3, max = 9e3 }", 2,
     0.61},
};

/// The false alarms in noise alone, over the 100 that are asked for. DECHIRP_NOISE_SCALE multiplies the length of the
/// noise, and so tries thresholds that much further out.
double false_alarm_ratio(const Bank& bank, Noise noise) {
  constexpr double kExpected = 100;
  const char* scale = std::getenv("DECHIRP_NOISE_SCALE");
  const double seconds = bank.seconds * (scale != nullptr ? std::stod(scale) : 1);
  Settings settings = one_search(bank.search, bank.overrides);
  settings.searches[0].false_alarms_per_hour = kExpected / seconds * 3600;
  Scene scene = quiet_scene(static_cast<int>(noise) + 1);
  if (noise == Noise::eight_bit) {
    settings.input.format.component = Component::u8;
    scene.noise_rms = 4;
  }

  SearchRun run(settings);
  constexpr std::int64_t kBlock = 2500;
  std::vector<Iq> samples(100 * kBlock + 2);
  for (std::int64_t first = 0; first < seconds * settings.input.sample_rate_hz; first += 100 * kBlock) {
    render(scene, first, samples);
    if (noise == Noise::coloured) colour(samples);
    for (std::int64_t block = 0; block < 100; ++block) {
      if (noise == Noise::with_gaps && block * 37 % 100 < 10) continue;
      run.push(std::span(samples).subspan(2 + block * kBlock, kBlock), {.index = first + block * kBlock});
    }
  }
  run.pipeline().finish();
  const double ratio = static_cast<double>(run.detections.size()) / kExpected;
  std::cout << bank.name << ", " << kNoiseNames[static_cast<int>(noise)] << ": " << ratio
            << " of the rate asked for, on " << run.pipeline().status().device << "\n";
  return ratio;
}

class FalseAlarms : public testing::TestWithParam<Bank> {};

/// One kind of noise gives too few alarms for close limits. The four together give 230 to 410, whose Poisson error is
/// under 7%, as is that of the manual's figure. A factor of 1.5 is over four times those errors combined.
TEST_P(FalseAlarms, ComeAtTheDocumentedRate) {
  constexpr double kFactor = 1.5;
  const Bank& bank = GetParam();
  double mean_ratio = 0;
  for (const Noise noise : {Noise::white, Noise::coloured, Noise::eight_bit, Noise::with_gaps}) {
    SCOPED_TRACE(kNoiseNames[static_cast<int>(noise)]);
    const double ratio = false_alarm_ratio(bank, noise);
    EXPECT_GE(ratio, 1.0 / 3);
    EXPECT_LE(ratio, noise == Noise::with_gaps ? 1.2 : 1.5);
    mean_ratio += ratio / kNoiseNames.size();
  }
  EXPECT_GE(mean_ratio, bank.documented_ratio / kFactor);
  EXPECT_LE(mean_ratio, bank.documented_ratio * kFactor);
}

INSTANTIATE_TEST_SUITE_P(Noise, FalseAlarms, testing::ValuesIn(kBanks));

}  // namespace
}  // namespace dechirp::test
