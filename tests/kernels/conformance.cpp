#include "tests/kernels/conformance.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pipeline/self_test.hpp"
#include "tests/kernels/comparison.hpp"
#include "tests/support/planting.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {
namespace {

/// Two chirps and a tone over coloured noise with a DC offset.
std::vector<Iq> busy_band(std::int64_t count, double noise_rms = 1, std::uint64_t seed = 1) {
  Scene scene = quiet_scene(seed);
  scene.noise_rms = noise_rms;
  scene.chirps = {{0, count, 3.1e5, 2e7, 0.8 * noise_rms},
                  {count / 3, count / 2, -7.7e5, -1e7, 0.3 * noise_rms},
                  {0, count, 2.3e5, 0, 0.25 * noise_rms},
                  {0, count, 0, 0, 0.5 * noise_rms}};
  std::vector<Iq> samples = samples_of(scene, count);
  colour(samples);
  return samples;
}

/// A steady carrier, a keyed one, impulses, a radar's pulse, and a gain that falls and then rises, each within a frame.
std::vector<Iq> spoiled_band(Scene scene, std::int64_t count) {
  scene.chirps.insert(scene.chirps.end(), {{0, count, -6.13e5, 0, 9}, {count / 5, count / 7, 8.7e5, 0, 3}});
  std::vector<Iq> samples = samples_of(scene, count);
  for (std::int64_t n = 1234; n < count; n += 5003) samples[n] += Iq(150, -90);
  for (std::int64_t n = 0; n < 40; ++n) samples[count / 9 + n] += std::polar(90.0F, 0.3F * n);
  for (std::int64_t n = count / 2; n < 3 * count / 4; ++n) samples[n] *= 0.4F;
  return samples;
}

std::vector<Iq> interleave(const std::vector<Iq>& first, const std::vector<Iq>& second) {
  std::vector<Iq> both;
  for (std::size_t n = 0; n < first.size(); ++n) both.insert(both.end(), {first[n], second[n]});
  return both;
}

constexpr const char* kDrift = R"(
  kind = "drift"
  fft_length = 4096
  rate_hz_per_s = { min = -1.3e7, max = 2.2e7, step = 2.5e6 }
  threshold_db = 10.5
  power = { trials = [0, 2e7] }
)";

constexpr const char* kScreenedDrift = R"(
  kind = "drift"
  fft_length = 2048
  hop = 2048
  rate_hz_per_s = { min = -3.9e8, max = 4.2e8 }
)";

constexpr const char* kScreenedPulses = R"(
  kind = "dispersion"
  fft_length = 2048
  dm = { min = -1, max = 19 }
  max_width = 128
)";

/// A screened search whose rows have a far lower threshold than its screen was planned for. Every row that is confirmed
/// then has peaks, so a back end agrees only if it confirms the very rows that the reference does. No line of these
/// scenes may lie within the rounding of 16-bit powers of its bar.
struct ScreenedSearch {
  ScreenedSearch(const char* search, const std::vector<std::string>& overrides = {})
      : settings(one_search(search, overrides)), plan(plan_searches(settings).front()) {}

  [[nodiscard]] Screen& screen() { return plan.bank.screen.value(); }

  /// Returns the confirmations skipped.
  std::uint64_t expect_same_rows_confirmed(const BackendCase& backend, const std::vector<Planted>& signals,
                                           Gap gap = {}) {
    std::vector<Iq> samples = samples_of(quiet_scene(), (plan.span_start(4) + plan.bank.length) * plan.stream.channels);
    for (const Planted& signal : signals) plant(plan, signal, samples);
    Boxcar& narrowest = plan.bank.boxcars.front();
    narrowest.threshold = std::min<float>(narrowest.threshold, narrowest.width * plan.cell_powers() + 5.5);
    return expect_agreement(backend, settings.input, {plan}, samples, gap);
  }

  Settings settings;
  SearchPlan plan;
};

/// At the ends of the grid and of the band too.
const std::vector<Planted> kFaintChirps{{0, 0, 0.3, 60}, {1, 0.52, 0.4993, 50}, {2, 1, 0.8, 45}, {3, 0.3, 0.9995, 50}};

}  // namespace

BackendCase self_tested(const BackendCase& backend) {
  return {backend.name, [make = backend.make](const BackendPlan& plan) {
            std::unique_ptr<Backend> made = make(plan);
            self_test(*made, plan, std::chrono::minutes(5));
            return made;
          }};
}

std::vector<std::uint32_t> every_length() {
  std::vector<std::uint32_t> lengths{2046, 4000, 4099, 25000};
  for (std::uint32_t length = 64; length <= 1U << 22U; length *= 2) lengths.push_back(length);
  return lengths;
}

TEST_P(Conformance, DriftOnClippedBytesWithAGap) {
  expect_agreement(GetParam(), one_search(kDrift, {"input.format=cu8"}), busy_band(90'000, 45), {20'011, 27'500});
}

TEST_P(Conformance, DriftIntegratedOverWindowedFramesAndTwoInputs) {
  const Settings settings =
      one_search(kDrift, {"input.format=ci16_le", "input.channels=2", "input.sideband=lower", "search.s.integrate=3",
                          "search.s.window=hann", "search.s.hop=3001", "search.s.threshold_db=5.5",
                          "search.s.flatten=false", "search.s.power.normalize=false"});
  expect_agreement(GetParam(), settings, interleave(busy_band(40'000, 300, 1), busy_band(40'000, 900, 2)));
}

TEST_P(Conformance, DriftIntegratedAcrossWhollyMissingFrames) {
  // Spans of 5 frames lose their end, everything and their start.
  expect_agreement(GetParam(),
                   one_search(kDrift, {"search.s.integrate=5", "search.s.window=hann", "search.s.threshold_db=5"}),
                   busy_band(45'000), {5000, 27'000});
}

TEST_P(Conformance, DriftOversampled) {
  // 49 rates at each shift, so that the last block of the first is cut short.
  const std::string rates = "search.s.rate_hz_per_s={min=-1.3e7, max=2.31e7, step=7.5e5}";
  expect_agreement(GetParam(), one_search(kDrift, {"search.s.oversample=2", rates}), busy_band(12'000));
  expect_agreement(GetParam(),
                   one_search(kDrift, {"search.s.oversample=2", "search.s.fft_length=1001", "search.s.integrate=3",
                                       "search.s.window=hann", "search.s.threshold_db=7"}),
                   busy_band(9000));
}

TEST_P(Conformance, DriftWithMasksAndBlanking) {
  std::vector<Iq> samples = busy_band(30'000);
  for (std::size_t n = 777; n < samples.size(); n += 3001) samples[n] += Iq(300, -200);
  expect_agreement(GetParam(),
                   one_search(kDrift, {"search.s.blank_impulses_db=15", "search.s.blank_kurtosis=true",
                                       "search.s.mask_hz=[{min=1419.2e6, max=1419.3e6}, {min=1421.2e6, max=1422e6}]"}),
                   samples);
}

TEST_P(Conformance, DriftFlattenedWithEveryReachAroundAWideMask) {
  // The mask is wider than the first two reaches, and 100 segments do not fill their last vector.
  for (const std::string keep : {"0.01", "0.0625", "0.3"}) {
    expect_agreement(GetParam(),
                     one_search(kDrift, {"search.s.fft_length=800", "search.s.flatten_keep=" + keep,
                                         "search.s.mask_hz=[{min=1419.3e6, max=1419.9e6}]"}),
                     busy_band(15'000), {9000, 9100});
  }
}

TEST_P(Conformance, DriftOnZerosRailsNonNumbersAndAVeryStrongTone) {
  Scene scene = quiet_scene();
  scene.chirps = {{30'000, 12'000, 4.0e5, 0, 156}};  // 80 dB over the noise in its bin.
  std::vector<Iq> samples = samples_of(scene, 60'000);
  std::fill_n(samples.begin(), 6000, Iq{});
  std::fill_n(samples.begin() + 12'288, 6144, Iq(32767, 32767));
  samples[22'000] = {std::numeric_limits<float>::quiet_NaN(), 0};
  samples[22'100] = {1, std::numeric_limits<float>::infinity()};
  samples[22'200] = {3e30F, 1};
  expect_agreement(GetParam(), one_search(kDrift, {"search.s.threshold_db=14", "search.s.power.normalize=false"}),
                   samples);
}

TEST_P(Conformance, DriftInABandOfRealSamples) {
  expect_agreement(GetParam(),
                   one_search(kDrift, {"input.format=ri8", "search.s.band={center_hz=1420.3e6, width_hz=4e5}"}),
                   busy_band(90'000, 20), {50'000, 50'300});
}

TEST_P(Conformance, RowsWithMorePeaksThanFit) {
  expect_agreement(GetParam(), one_search(kDrift, {"search.s.threshold_db=5"}), busy_band(9000));
}

TEST_P(Conformance, DispersionOverAllWidths) {
  Scene scene = quiet_scene();
  scene.pulses = {{9000.3, 300, 400}, {31'000, 300.1, 1e5}, {52'000.5, 301, 3000}, {70'000, 250, 3000}};
  const Settings settings = one_search(R"(
    kind = "dispersion"
    fft_length = 32768
    dm = { min = 299.5, max = 300.4, step = 0.08 }
    threshold_db = 11
    power = { trials = [300, -12] }
  )");
  expect_agreement(GetParam(), settings, samples_of(scene, 110'000), {60'000, 62'500});
}

TEST_P(Conformance, DispersionOnAListOfTrialsAndTwoInputs) {
  Scene scene = quiet_scene();
  scene.pulses = {{3000, 17.31, 900}, {9000, -5, 900}};
  const std::vector<Iq> first = samples_of(scene, 20'000);
  scene.seed = 2;
  const Settings settings = one_search(R"(
    kind = "dispersion"
    fft_length = 4096
    dm = [-5.123, 0, 17.31, 18]
    min_width = 4
    max_width = 64
    threshold_db = 5
    power = { trials = [17.31], normalize = false }
  )",
                                       {"input.channels=2"});
  expect_agreement(GetParam(), settings, interleave(first, samples_of(scene, 20'000)));
}

TEST_P(Conformance, PeriodicReplicasIntegrated) {
  std::vector<Iq> samples = samples_of(quiet_scene(), 25'000);
  add_gps(samples, 4e6, 5, 1234, 760, 0.1);
  add_gps(samples, 4e6, 7, 3999, -250, 0.2);
  const Settings settings = one_search(R"(
    kind = "replica"
    replicas = ["gps-l1ca:5-7"]
    doppler_hz = { min = -500, max = 1000, step = 250 }
    integrate = 3
    threshold_db = 6.5
    power = { trials = [750] }
  )",
                                       {"input.sample_rate_hz=4e6"});
  expect_agreement(GetParam(), settings, samples);
}

TEST_P(Conformance, SlidingCodesOnTwoInputs) {
  const Settings settings = one_search(R"(
    kind = "replica"
    replicas = ["gps-l1ca:5-6"]
    doppler_hz = [-290e3, 0, 170e3]
    integrate = 5
    threshold_db = 4.5
    power = { trials = [-290e3, 170e3] }
  )",
                                       {"input.sample_rate_hz=3e6", "input.channels=2"});
  expect_agreement(GetParam(), settings, samples_of(quiet_scene(), 60'000));
}

TEST_P(Conformance, SinglePulseReplicas) {
  Scene scene = quiet_scene();
  scene.chirps = {{2500, 500, 1e5, 4e9, 1}, {7000, 500, 1.03e5, 4e9, 0.5}};
  const Settings settings = one_search(R"(
    kind = "replica"
    replicas = ["sweep:-3e5:5e5:2e-4", "sweep:5e5:-3e5:1e-4"]
    doppler_hz = { min = -3000, max = 3000 }
    threshold_db = 10
    power = { trials = [0] }
  )");
  expect_agreement(GetParam(), settings, samples_of(scene, 15'000));
}

TEST_P(Conformance, DriftInInterference) {
  expect_agreement(GetParam(), one_search(kDrift), spoiled_band(quiet_scene(), 30'000));
}

TEST_P(Conformance, DispersionInInterference) {
  Scene scene = quiet_scene();
  scene.pulses = {{1500, 17, 1e6}, {9000.3, 17, 400}, {27'000, 17, 1e5}};
  const Settings settings = one_search("kind = 'dispersion'\ndm = [0, 17]\nmax_width = 64\npower = { trials = [17] }");
  expect_agreement(GetParam(), settings, spoiled_band(scene, 40'000), {13'000, 13'100});
}

TEST_P(Conformance, ReplicasInInterference) {
  std::vector<Iq> samples = spoiled_band(quiet_scene(), 30'000);
  add_gps(samples, 2.5e6, 5, 1234, 0, 0.2);
  for (const std::string replica : {"gps-l1ca:5", "sweep:-9e5:9e5:4e-4"}) {
    const std::string search = "kind = 'replica'\nthreshold_db = 9\nreplicas = ['" + replica + "']";
    expect_agreement(GetParam(), one_search(search), samples);
  }
}

TEST_P(Conformance, ScreenedDriftWithAGap) {
  ScreenedSearch search(kScreenedDrift);
  ASSERT_FALSE(search.screen().coherent_test);
  search.expect_same_rows_confirmed(GetParam(), kFaintChirps, {7700, 10'300});
}

TEST_P(Conformance, ScreenedDriftOverAWindowAndTwoInputsAtAGeneralLength) {
  ScreenedSearch search(kScreenedDrift, {"search.s.fft_length=2046", "search.s.window=hann", "input.channels=2"});
  ASSERT_EQ(search.screen().weights.front(), 0);
  search.expect_same_rows_confirmed(GetParam(), {{1, 0.2, 0.3, 100}, {2, 0.99, 0.7, 120}});
}

TEST_P(Conformance, ScreenedDriftInShortFrames) {
  ScreenedSearch search(kScreenedDrift, {"search.s.fft_length=256", "search.s.hop=256",
                                         "search.s.rate_hz_per_s={min=-2.5e10, max=2.5e10}"});
  ASSERT_LE(search.screen().length, 128);
  search.expect_same_rows_confirmed(GetParam(), kFaintChirps);
}

TEST_P(Conformance, ScreenedDriftWithTheCoherentTest) {
  for (const auto& [channels, threshold] : {std::pair("input.channels=1", "search.s.threshold_db=13"),
                                            std::pair("input.channels=2", "search.s.threshold_db=11.3")}) {
    ScreenedSearch search(kScreenedDrift, {channels, threshold});
    ASSERT_TRUE(search.screen().coherent_test);
    search.expect_same_rows_confirmed(GetParam(), kFaintChirps);
  }
}

TEST_P(Conformance, ScreenedDriftBeyondItsBudget) {
  ScreenedSearch search(kScreenedDrift);
  const std::vector<Planted> signals{{1, 0.31, 0.2, 1e5}, {1, 0.8, 0.7, 70}, {2, 0.6, 0.6, 3e3}, {2, 0.1, 0.1, 2e3}};
  EXPECT_GT(search.expect_same_rows_confirmed(GetParam(), signals), 200);
}

TEST_P(Conformance, ScreenedDispersionOverAllWidths) {
  ScreenedSearch search(kScreenedPulses);
  ASSERT_GE(search.screen().bars.size(), 5);
  search.expect_same_rows_confirmed(
      GetParam(), {{0, 0.1, 0.5, 60}, {1, 0.5, 0.001, 70, 8}, {2, 1, 0.99, 80, 16}, {3, 0.7, 0.4, 130, 128}});
}

TEST_P(Conformance, ScreenedDispersionBeyondItsBudget) {
  ScreenedSearch search(kScreenedPulses, {"input.channels=2"});
  search.screen().budget = 12;
  const std::vector<Planted> signals{{1, 0.2, 0.1, 1e4},     {1, 0.8, 0.8, 90},  {2, 0.9, 0.2, 3e4},
                                     {2, 0.3, 0.8, 130, 16}, {3, 0.9, 0.2, 2e4}, {3, 0.3, 0.8, 200, 64}};
  EXPECT_GT(search.expect_same_rows_confirmed(GetParam(), signals), 200);
}

TEST_P(AtLength, Drift) {
  const auto& [backend, length] = GetParam();
  const double step = 2 * std::pow(2.5e6 / length, 2);
  const std::int64_t count = std::min<std::int64_t>(3 * length, length + 20'000);
  Scene scene = quiet_scene();
  scene.chirps = {{0, count, 4.1e5, 3 * step, 30 / std::sqrt(length)}};
  Settings settings = one_search("kind = 'drift'\nrate_hz_per_s = [0]\nthreshold_db = 11\npower = { trials = [0] }",
                                 {"search.s.fft_length=" + std::to_string(length)});
  settings.searches[0].trials = std::vector{-0.37 * length * step, 3 * step};
  settings.searches[0].power = {.trials = {-7.3 * step}};
  expect_agreement(backend, settings, samples_of(scene, count));
}

TEST_P(AtLength, Dispersion) {
  const auto& [backend, length] = GetParam();
  if (length < 512) GTEST_SKIP() << "the margins alone are longer than the frame";
  const double dm = length / 18.2 / 8;  // Sweeps an eighth of the frame.
  Scene scene = quiet_scene();
  scene.pulses = {{length / 8.0, dm, 500}};
  Settings settings =
      one_search("kind = 'dispersion'\ndm = [0]\nmax_width = 32\nthreshold_db = 11\npower = { trials = [0] }",
                 {"search.s.fft_length=" + std::to_string(length)});
  settings.searches[0].trials = TrialGrid{dm - 0.3, dm + 0.01, 0.3};
  settings.searches[0].power = {.trials = {dm}};
  expect_agreement(backend, settings, samples_of(scene, std::min<std::int64_t>(3 * length, length + 20'000)));
}

}  // namespace dechirp::test
