#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>

#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

constexpr double kBinHz = 2.5e6 / 4096;
constexpr double kStep = 2 * kBinHz * kBinHz;

Settings drift(const std::vector<std::string>& overrides = {}) {
  return one_search("kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = { min = -1e8, max = 1e8 }",
                    overrides);
}

/// The amplitude that stands this far over unit noise in a frame of 4096.
double amplitude(double snr_db) { return std::pow(10, snr_db / 20) / 64; }

std::vector<Iq> frames_with(std::vector<PlantedChirp> chirps, int frames = 1, std::uint64_t seed = 1) {
  Scene scene = quiet_scene(seed);
  scene.chirps = std::move(chirps);
  return samples_of(scene, 4096 * frames);
}

std::vector<Detection> by_frequency(std::vector<Detection> found) {
  std::ranges::sort(found, {}, [](const Detection& d) { return d.number("frequency_hz"); });
  return found;
}

TEST(Drift, FindsAChirpOfAnyStrengthOnceAndBetweenTheGridsPoints) {
  SearchRun run(drift());
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int snr_db = 30; snr_db <= 110; snr_db += 2) {
    const PlantedChirp planted{0, 4096, 1e6 * unit(random), 9e7 * unit(random), amplitude(snr_db)};
    const auto found = run.search(frames_with({planted}, 1, snr_db));
    ASSERT_THAT(found, SizeIs(1)) << snr_db << " dB";
    EXPECT_EQ(found[0].index, 2048);
    EXPECT_NEAR(found[0].number("rate_hz_per_s"), planted.rate_hz_per_s, 0.25 * kStep);
    EXPECT_NEAR(found[0].number("frequency_hz"), 1420e6 + planted.offset_hz, 0.25 * kBinHz);
    EXPECT_NEAR(found[0].snr_db, snr_db - 2, 3) << "the chirp raised its own noise estimate";
    EXPECT_TRUE(std::isfinite(found[0].log10_p));
  }
}

TEST(Drift, OversamplingFindsAChirpOfAnyStrengthOnceAndAtItsFrequency) {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (const char* window : {"none", "hann"}) {
    SearchRun run(drift({"search.s.oversample=2", std::string("search.s.window=") + window}));
    for (int snr_db = 30; snr_db <= 100; ++snr_db) {
      SCOPED_TRACE(testing::Message() << window << ", " << snr_db << " dB");
      const PlantedChirp planted{0, 4096, 1e6 * unit(random), 9e7 * unit(random), amplitude(snr_db)};
      const auto found = run.search(frames_with({planted}, 1, snr_db));
      ASSERT_THAT(found, SizeIs(1));
      EXPECT_NEAR(found[0].number("rate_hz_per_s"), planted.rate_hz_per_s, 0.3 * kStep);
      EXPECT_NEAR(found[0].number("frequency_hz"), 1420e6 + planted.offset_hz, 0.06 * kBinHz);
    }
  }
}

/// The last rate's row at one shift is followed by the first rate's at the next, but is no neighbour of it.
TEST(Drift, OversamplingKeepsTheEndsOfTheRatesApart) {
  SearchRun run(drift({"search.s.oversample=2", "search.s.rate_hz_per_s={min=-1e6, max=1e6}"}));
  for (const auto& [bins, steps] : {std::pair{700.0, 2}, {700.5, -2}}) {
    const auto found = run.search(frames_with({{0, 4096, bins * kBinHz, steps * kStep, amplitude(50)}}));
    ASSERT_THAT(found, SizeIs(1));
    EXPECT_NEAR(found[0].number("rate_hz_per_s"), steps * kStep, 1e-6 * kStep);
    EXPECT_NEAR(found[0].number("frequency_hz"), 1420e6 + bins * kBinHz, 0.01 * kBinHz);
    EXPECT_NEAR(found[0].snr_db, 50, 1) << "halfway between bins, 3.9 dB would be lost";
  }
}

TEST(Drift, OversamplingFindsABurstAndAnIntegratedChirpOnce) {
  SearchRun run(drift({"search.s.oversample=2"}));
  for (const std::int64_t length : {300, 700, 1500, 3000, 4000}) {
    EXPECT_THAT(run.search(frames_with({{50, length, 3e5, 4e7, amplitude(80)}})), SizeIs(1)) << length;
  }
  SearchRun summed(
      drift({"search.s.oversample=2", "search.s.integrate=12", "search.s.rate_hz_per_s={min=-3e6, max=3e6}"}));
  for (const double snr_db : {10, 30, 80}) {
    const auto found = summed.search(frames_with({{0, 12 * 4096, -655.4 * kBinHz, 1.234e6, amplitude(snr_db)}}, 12));
    ASSERT_THAT(found, SizeIs(1)) << snr_db << " dB";
    EXPECT_NEAR(found[0].number("frequency_hz"), 1420e6 - 655.4 * kBinHz, 0.15 * kBinHz);
  }
}

TEST(Drift, RemovingTheMeanOfAStrongChirpUnderAWindowAddsNoDetection) {
  const auto samples = frames_with({{0, 4096, 150.5 * kBinHz, 2e7, amplitude(90)}});
  EXPECT_THAT(SearchRun(drift({"search.s.window=hann"})).search(samples), SizeIs(1));
}

TEST(Drift, FindsAStrongBurstThatFillsPartOfTheFrameOnce) {
  SearchRun run(drift());
  for (const std::int64_t length : {300, 700, 1500, 3000}) {
    for (const std::int64_t start : {0, 500, 1090}) {
      EXPECT_THAT(run.search(frames_with({{start, length, 3e5, 4e7, amplitude(70)}})), SizeIs(1))
          << start << ", " << length;
    }
  }
}

TEST(Drift, ThreeTonesAreTheSameThreeInABankTenTimesAsWide) {
  const auto samples = frames_with(
      {{0, 4096, -6e5, 0, amplitude(50)}, {0, 4096, 1e5, 0, amplitude(25)}, {0, 4096, 1.3e5, 0, amplitude(33)}});
  const auto narrow = by_frequency(SearchRun(drift()).search(samples));
  const auto wide = by_frequency(SearchRun(drift({"search.s.rate_hz_per_s={min=-1e9, max=1e9}"})).search(samples));
  ASSERT_THAT(narrow, SizeIs(3));
  ASSERT_THAT(wide, SizeIs(3));
  for (int i = 0; i < 3; ++i) {
    EXPECT_NEAR(narrow[i].number("frequency_hz"), 1420e6 + (std::array{-6e5, 1e5, 1.3e5}[i]), kBinHz / 2);
    EXPECT_NEAR(wide[i].number("frequency_hz"), narrow[i].number("frequency_hz"), 1e-4 * kBinHz);
    EXPECT_NEAR(wide[i].number("rate_hz_per_s"), narrow[i].number("rate_hz_per_s"), 1e-4 * kStep);
  }
}

TEST(Drift, AStrongChirpHidesNoWeakOneThatItDoesNotExplain) {
  const auto found = by_frequency(SearchRun(drift()).search(frames_with({{0, 4096, -7e5, -6e7, amplitude(24)},
                                                                         {0, 4096, 2e5, 3e7, amplitude(60)},
                                                                         {0, 4096, 2.2e5, 3e7, amplitude(45)},
                                                                         {0, 4096, 9e5, 3e7, amplitude(24)}})));
  ASSERT_THAT(found, SizeIs(4));
  EXPECT_NEAR(found[0].number("rate_hz_per_s"), -6e7, kStep);
  EXPECT_NEAR(found[2].number("frequency_hz"), 1420.22e6, kBinHz);
}

TEST(Drift, ReportsEachOfTwentyTones) {
  std::vector<PlantedChirp> tones(20);
  for (int i = 0; i < 20; ++i) tones[i] = {0, 4096, -1e6 + 101'000.0 * i, 0, amplitude(35)};
  EXPECT_THAT(SearchRun(drift()).search(frames_with(tones)), SizeIs(20));
}

TEST(Drift, AToneAtAQuarterOfTheRateLiesOnTheSideThatTheSidebandSays) {
  for (const std::string format : {"cf32_le", "rf32_le"}) {
    for (const auto& [sideband, sign] : {std::pair{"upper", 1}, {"lower", -1}}) {
      const auto found = SearchRun(drift({"input.format=" + format, std::string("input.sideband=") + sideband}))
                             .search(frames_with({{0, 4096, 625e3, 0, amplitude(40)}}));
      ASSERT_THAT(found, SizeIs(1)) << format << " " << sideband;
      EXPECT_NEAR(found[0].number("frequency_hz"), 1420e6 + sign * 625e3, 0.1 * kBinHz);
    }
  }
}

TEST(Drift, IntegrationFollowsOneChirpAcrossTwelveFrames) {
  constexpr double kSpanS = 12 * 4096 / 2.5e6;
  SearchRun run(drift({"search.s.integrate=12", "search.s.rate_hz_per_s={min=-3e6, max=3e6}"}));
  for (const double snr_db : {10, 30, 60}) {
    const auto samples = frames_with({{0, 12 * 4096, -4e5, 1.234e6, amplitude(snr_db)}}, 12);
    run.detections.clear();
    for (std::size_t n = 0; n < samples.size(); n += 2500) {
      run.push(std::span(samples).subspan(n, std::min<std::size_t>(2500, samples.size() - n)));
      run.settle();
    }
    run.pipeline().finish();
    ASSERT_THAT(run.detections, SizeIs(1)) << snr_db << " dB";
    EXPECT_EQ(run.detections[0].index, 6 * 4096);
    EXPECT_NEAR(run.detections[0].number("rate_hz_per_s"), 1.234e6, 2 * kBinHz / kSpanS);
    EXPECT_NEAR(run.detections[0].number("frequency_hz"), 1419.6e6, kBinHz);
  }
  EXPECT_THAT(run.search(frames_with({{0, 4096, -4e5, 1e6, amplitude(50)}}, 12)), SizeIs(1)) << "a signal in one frame";
}

TEST(Drift, OneChirpAtTwoSampleRatesGivesAsManyDetections) {
  for (const int factor : {1, 4}) {
    Scene scene = quiet_scene();
    scene.sample_rate_hz *= factor;
    scene.chirps = {{0, 8 * 4096 * factor, 1e5, 5e7, amplitude(35)}};
    const std::string length = std::to_string(4096 * factor);
    const Settings settings = drift({"input.sample_rate_hz=" + std::to_string(scene.sample_rate_hz),
                                     "search.s.fft_length=" + length, "search.s.hop=" + length});
    EXPECT_THAT(SearchRun(settings).search(samples_of(scene, 8 * 4096 * factor)), SizeIs(8));
  }
}

TEST(Drift, RecoversFromZerosRailsNonNumbersAndAVeryStrongTone) {
  auto samples =
      frames_with({{20 * 4096, 4 * 4096, 3e5, 0, 1e4}, {63 * 4096, 4096, 1000 * kBinHz, 0, amplitude(30)}}, 64);
  std::fill_n(samples.begin(), 4 * 4096, Iq{});
  std::fill_n(samples.begin() + 8 * 4096, 4 * 4096, Iq(32767, -32768));
  std::fill_n(samples.begin() + 14 * 4096 + 100, 4096, Iq(std::numeric_limits<float>::quiet_NaN(), 0));
  samples[17 * 4096] = {0, -std::numeric_limits<float>::infinity()};
  SearchRun run(drift({"search.s.power={trials=[0]}"}));
  run.pipeline().want_power("s", true);
  run.pipeline().want_spectrum(true);
  const auto found = run.search(samples);
  ASSERT_THAT(found, SizeIs(5));
  EXPECT_NEAR(found.back().snr_db, 30, 0.7);
  for (const auto* arrays : {&run.powers, &run.spectra}) {
    ASSERT_THAT(*arrays, testing::Not(IsEmpty()));
    for (const KeptArray& array : *arrays)
      EXPECT_TRUE(std::ranges::all_of(array.power, [](float p) { return std::isfinite(p); }));
  }
}

TEST(Drift, ANoiselessChirpIsOneDetection) {
  Scene scene = quiet_scene();
  scene.noise_rms = 0;
  scene.chirps = {{0, 4096, 1.234e5, 3.3e7, 1}};
  EXPECT_THAT(SearchRun(drift()).search(samples_of(scene, 4096)), SizeIs(1));
}

TEST(Drift, AStepInGainAndADcOffsetAreNoSignal) {
  auto samples = frames_with({}, 60);
  for (std::size_t n = 0; n < samples.size(); ++n) samples[n] = samples[n] * (n < 40 * 4096 ? 1.0F : 3.0F) + Iq(5, -2);
  EXPECT_THAT(SearchRun(drift()).search(samples), IsEmpty());
}

TEST(Drift, ABurstOfBroadInterferenceIsAFewDetectionsAtMost) {
  auto samples = frames_with({}, 12);
  const auto burst = frames_with({}, 1, 2);
  for (std::size_t n = 16; n < burst.size(); ++n) {
    for (std::size_t k = 0; k < 16; ++k) {
      samples[10 * 4096 + n] += burst[n - k] * std::polar(5 * std::pow(std::sin(0.196F * k), 2.0F), 1.0F * k);
    }
  }
  EXPECT_THAT(SearchRun(drift()).search(samples), SizeIs(testing::Le(4)));
}

TEST(Drift, FlatteningKeepsANarrowFeatureAndRemovesTheBandpass) {
  auto samples = frames_with({}, 200);
  colour(samples);
  // Noise through a comb of tones, 10 dB up over a twentieth of the band.
  std::mt19937 random(1);
  for (int frame = 0; frame < 200; frame += 1) {
    Scene scene = quiet_scene();
    scene.noise_rms = 0;
    for (int bin = 1000; bin < 1200; bin += 5)
      scene.chirps.push_back({0, 4096 + 2 * static_cast<int>(random() % 999), bin * kBinHz, 0, 0.16});
    const auto feature = samples_of(scene, 4096);
    for (int n = 0; n < 4096; ++n) samples[frame * 4096 + n] += feature[n];
  }
  SearchRun run(drift({"search.s.rate_hz_per_s=[0]", "search.s.power={trials=[0], average=100}"}));
  run.pipeline().want_power("s", true);
  run.search(samples);
  ASSERT_THAT(run.powers, SizeIs(2));
  const auto mean = [&](int first, int end) {
    return std::accumulate(&run.powers[1].power[first], &run.powers[1].power[end - 1] + 1, 0.0) / (end - first);
  };
  for (const int first : {0, 512, 1024, 1536, 2200, 3584})
    EXPECT_NEAR(10 * std::log10(mean(first, first + 512)), -0.45, 0.55) << first;
  EXPECT_GT(mean(2048 + 1000, 2048 + 1200), 5);
}

TEST(Drift, MasksAndBlankersRemoveTheirInterferenceAndSaySo) {
  const PlantedChirp wanted{3 * 4096, 4096, -9e5, 2e7, amplitude(22)};
  const auto with_carrier = frames_with({wanted, {0, 4 * 4096, 800 * kBinHz, 0, amplitude(40)}}, 4);
  EXPECT_THAT(SearchRun(drift()).search(with_carrier), SizeIs(5));
  EXPECT_THAT(SearchRun(drift({"search.s.mask_hz=[{min=1420.48e6, max=1420.50e6}]"})).search(with_carrier), SizeIs(1));
  SearchRun kurtosis(drift({"search.s.blank_kurtosis=true"}));
  EXPECT_THAT(kurtosis.search(with_carrier), SizeIs(1));
  EXPECT_NEAR(kurtosis.pipeline().status().searches[0].kurtosis_blanked_fraction, 1.0 / 32, 0.01);

  auto with_impulses = frames_with({wanted}, 4);
  for (std::size_t n = 100; n < with_impulses.size(); n += 512) with_impulses[n] = std::polar(200.0F, 0.1F * n * n);
  EXPECT_THAT(SearchRun(drift({"search.s.excise=false"})).search(with_impulses), IsEmpty()) << "they should swamp it";
  EXPECT_THAT(SearchRun(drift()).search(with_impulses), SizeIs(1));
  SearchRun blanked(drift({"search.s.excise=false", "search.s.blank_impulses_db=15"}));
  EXPECT_THAT(blanked.search(with_impulses), SizeIs(1));
  EXPECT_DOUBLE_EQ(blanked.pipeline().status().searches[0].blanked_fraction, 1.0 / 512);
}

TEST(Drift, KurtosisBlanksAQuarterOfAPercentOfNoiseWithoutExcision) {
  SearchRun run(drift({"search.s.blank_kurtosis=true", "search.s.excise=false", "search.s.rate_hz_per_s=[0]"}));
  run.search(frames_with({}, 1000));
  EXPECT_NEAR(run.pipeline().status().searches[0].kurtosis_blanked_fraction, 0.0027, 0.001);
}

TEST(Drift, ABandKeepsTimesAndFrequenciesAndRejectsAliases) {
  const Settings settings =
      drift({"search.s.band={center_hz=1420.6e6, width_hz=2e5}", "search.s.rate_hz_per_s={min=-2e6, max=2e6}",
             "search.s.frame_offset=100", "search.s.power={trials=[0], normalize=false}"});
  const auto found = SearchRun(settings).search(frames_with({{1000, 40960, 6.3e5, 1e6, 0.3}}, 11));
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0].index, 1000 + 20480);
  EXPECT_NEAR(found[0].number("frequency_hz"), 1420.63e6, 10);

  SearchRun run(settings);
  run.pipeline().want_power("s", true);
  const auto strongest = [&](double offset_hz) {
    run.powers.clear();
    run.search(frames_with({{0, 11 * 4096, 6e5 + offset_hz, 0, 1e5}}, 11));
    return std::ranges::max(run.powers.front().power);
  };
  const double passed = strongest(0.125e5 * 7.5);
  for (const double offset_hz : {1.5e5, 1.5625e5, -1.71875e5, 2.5e5, -9.0625e5}) {
    EXPECT_LT(strongest(offset_hz), 1e-7 * passed) << offset_hz;
  }
}

TEST(Drift, ThroughAHannWindowAStrongChirpIsOneDetectionAndHidesLess) {
  SearchRun run(drift({"search.s.window=hann"}));
  for (const double snr_db : {45, 60, 75}) {
    const PlantedChirp weak{0, 4096, 1.234e5 + 100 * kBinHz, 1e6, amplitude(24)};
    EXPECT_THAT(run.search(frames_with({{0, 4096, 1.234e5, 1e6, amplitude(snr_db)}, weak})), SizeIs(2)) << snr_db;
  }
}

TEST(Drift, AStrongCarrierInAMaskOrJustOutsideTheBandLeavesNoDetection) {
  const auto samples = frames_with({{0, 40 * 4096, 3.003e5, 0, 10}}, 40);
  EXPECT_THAT(SearchRun(drift({"search.s.mask_hz=[{min=1420.29e6, max=1420.31e6}]"})).search(samples), IsEmpty());
  EXPECT_THAT(SearchRun(drift({"search.s.band={center_hz=1420.19e6, width_hz=2e5}",
                               "search.s.rate_hz_per_s={min=-1e6, max=1e6}"}))
                  .search(samples),
              IsEmpty());
}

TEST(Drift, TheReceiversDcIsNoSignalInABandThatHoldsItOffCentre) {
  auto samples = frames_with({}, 40);
  for (Iq& sample : samples) sample += 1;
  EXPECT_THAT(SearchRun(drift({"search.s.band={center_hz=1420.02e6, width_hz=2e5}",
                               "search.s.rate_hz_per_s={min=-1e6, max=1e6}"}))
                  .search(samples),
              IsEmpty());
}

TEST(Drift, TwoInputsAreSummed) {
  const auto first = frames_with({{0, 4096, 500 * kBinHz, 0, amplitude(40)}});
  const auto second = frames_with({}, 1, 2);
  std::vector<Iq> both;
  for (int n = 0; n < 4096; ++n) both.insert(both.end(), {first[n], 30.0F * second[n]});
  const auto found = SearchRun(drift({"input.channels=2"})).search(both);
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_NEAR(found[0].snr_db, 37, 0.7);
}

TEST(Drift, TheCapCountsStreamTime) {
  SearchRun run(drift({"search.s.rate_hz_per_s=[0]", "search.s.max_detections_per_s=5"}));
  EXPECT_THAT(run.search(frames_with({{0, 700 * 4096, 1e5, 0, amplitude(30)}}, 700)), SizeIs(10));
  EXPECT_EQ(run.pipeline().status().searches[0].detections_capped, 690);
}

}  // namespace
}  // namespace dechirp::test
