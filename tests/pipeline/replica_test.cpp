#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "signal/gps_code.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using testing::SizeIs;

Settings gps(const std::vector<std::string>& overrides = {}) {
  std::vector<std::string> all{"input.sample_rate_hz=4e6"};
  all.insert(all.end(), overrides.begin(), overrides.end());
  return one_search(
      "kind = 'replica'\nreplicas = ['gps-l1ca:1-12']\ndoppler_hz = { min = -3000, max = 3000, step = 250 }", all);
}

TEST(Replica, FindsEachSatelliteOnceAtItsDelayAndDoppler) {
  auto samples = samples_of(quiet_scene(), 40'000);
  add_gps(samples, 4e6, 3, 3999, -2400, 0.05);
  add_gps(samples, 4e6, 7, 1500, 620, 0.15);
  add_gps(samples, 4e6, 11, 17, 500, 0.06);
  const auto found = SearchRun(gps({"search.s.integrate=10"})).search(samples);
  ASSERT_THAT(found, SizeIs(3));
  const std::vector<std::tuple<std::string, int, double>> expected{
      {"gps-l1ca:11", 17, 500}, {"gps-l1ca:7", 1500, 620}, {"gps-l1ca:3", 3999, -2400}};
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(found[i].text("replica"), std::get<0>(expected[i]));
    EXPECT_EQ(found[i].index, std::get<1>(expected[i]));
    EXPECT_NEAR(found[i].number("doppler_hz"), std::get<2>(expected[i]), 80);
  }
}

/// 48 ms of PRN 1, from a receiver whose one crystal makes both its 2.048 MS/s and its tuning, and runs fast by
/// `error`.
std::vector<Iq> through_a_crystal(double error, double tuned_hz, double delay, double amplitude) {
  std::vector<Iq> samples = samples_of(quiet_scene(), 48 * 2048L);
  const auto code = gps_ca_code(1);
  const double true_rate_hz = 2.048e6 * (1 + error);
  for (std::size_t n = 0; n < samples.size(); ++n) {
    const double t = (static_cast<double>(n) - delay) / true_rate_hz;
    const float chip = code.at(static_cast<std::size_t>((t + 1e-3) * kGpsChipRateHz) % kGpsChips) == 0 ? 1 : -1;
    samples[n] += chip * Iq(std::polar(amplitude, 2 * std::numbers::pi * (kGpsL1Hz - tuned_hz * (1 + error)) * t));
  }
  return samples;
}

TEST(Replica, FollowsACodeThatSlidesWithTheReceiversCrystal) {
  const auto acquire = [](double error, double tuned_hz, double stated_hz, double amplitude = 0.07) {
    const double offset_hz = kGpsL1Hz / (1 + error) - tuned_hz;
    const auto found = SearchRun(gps({"input.sample_rate_hz=2.048e6", "search.s.replicas=['gps-l1ca:1-2']",
                                      "input.center_frequency_hz=" + std::to_string(stated_hz), "search.s.integrate=48",
                                      "search.s.doppler_hz.min=" + std::to_string(offset_hz - 1000),
                                      "search.s.doppler_hz.max=" + std::to_string(offset_hz + 1000)}))
                           .search(through_a_crystal(error, tuned_hz, 700, amplitude));
    EXPECT_THAT(found, SizeIs(1)) << error << ' ' << tuned_hz;
    EXPECT_NEAR(found.at(0).index, 700, 1) << error << ' ' << tuned_hz;
    return found.at(0).snr_db;
  };
  const double true_db = acquire(0, kGpsL1Hz, kGpsL1Hz);
  EXPECT_NEAR(acquire(50e-6, kGpsL1Hz, kGpsL1Hz), true_db, 1.5);
  EXPECT_NEAR(acquire(-50e-6, kGpsL1Hz, 0), true_db, 1.5) << "with no centre frequency stated";
  EXPECT_NEAR(acquire(0, kGpsL1Hz - 1e5, kGpsL1Hz - 1e5), true_db, 0.5) << "tuning aside makes no slide";
  EXPECT_NEAR(acquire(0, kGpsL1Hz - 4e5, 0), true_db, 0.5) << "nor does an intermediate frequency";
  EXPECT_GT(acquire(50e-6, kGpsL1Hz, kGpsL1Hz, 1), true_db + 15);
}

TEST(Replica, AVeryStrongSatelliteLeaksIntoNoOtherCodeEvenAcrossADataBit) {
  SearchRun run(gps());
  for (const bool flips : {false, true}) {
    auto samples = samples_of(quiet_scene(), 4000);
    add_gps(samples, 4e6, 7, 1900.4, 1130, 10);
    for (int n = 1901; flips && n < 4000; ++n) samples[n] = -samples[n];
    EXPECT_THAT(run.search(samples), SizeIs(1)) << flips;
  }
}

TEST(Replica, FindsASweepOnceWhereverItFallsAndAWeakEchoAfterIt) {
  SearchRun run(
      one_search("kind = 'replica'\nreplicas = ['sweep:-3e5:7e5:1e-3']\ndoppler_hz = { min = -1000, max = 1000 }"));
  for (std::int64_t start = 90'000; start < 118'000; start += 1361) {
    Scene scene = quiet_scene(start);
    scene.chirps = {{start, 2500, 2e5, 1e9, 10}, {start + 900, 2500, 2e5, 1e9, 0.4}};
    const auto found = run.search(samples_of(scene, 122'000));
    ASSERT_THAT(found, SizeIs(2)) << start;
    // A sweep cannot tell a Doppler shift from a delay.
    EXPECT_NEAR(found[0].index + found[0].number("doppler_hz") / 1e9 * -2.5e6, start, 1);
    EXPECT_NEAR(found[1].index, start + 900, 4);
  }
}

TEST(Replica, ARecordedWaveformIsFoundInABand) {
  Settings settings =
      one_search("kind = 'replica'\nreplicas = ['/proc/self/exe']\nband = { center_hz = 1420.5e6, width_hz = 4e5 }");
  Scene scene = quiet_scene();
  scene.noise_rms = 0;
  scene.chirps = {{0, 3000, 5e5, -2.5e8, 1}};
  // Any file will do for the configuration, which does not read it.
  settings.searches[0].waveforms[0] = RecordedWaveform{"ping.wav", 2.5e6, samples_of(scene, 3000)};
  scene.noise_rms = 1;
  scene.chirps[0].start = 12'347;
  const auto found = SearchRun(settings).search(samples_of(scene, 30'000));
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_NEAR(found[0].index, 12'347, 1);
}

}  // namespace
}  // namespace dechirp::test
