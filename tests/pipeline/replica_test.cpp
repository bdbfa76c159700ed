#include <gmock/gmock.h>

#include <algorithm>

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
