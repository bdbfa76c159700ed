#include <gmock/gmock.h>

#include <random>

#include "signal/error.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kTone = "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0]";

constexpr const char* kThreeSearches = R"(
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

std::vector<Iq> tone(std::int64_t count) {
  Scene scene = quiet_scene();
  scene.chirps = {{0, count, 3e5, 0, 1}};
  return samples_of(scene, count);
}

std::vector<std::string> sorted_text(const std::vector<Detection>& detections) {
  std::vector<std::string> lines(detections.size());
  std::ranges::transform(detections, lines.begin(), [](Detection detection) {
    detection.epoch = 0;
    return testing::PrintToString(detection);
  });
  std::ranges::sort(lines);
  return lines;
}

TEST(Stream, ResultsDoNotDependOnHowItIsCutEvenAcrossGaps) {
  Scene scene = quiet_scene();
  scene.chirps = {{0, 200'000, 3e5, 1e5, 0.3}};
  scene.pulses = {{30'000, 50, 500}, {150'000, 50, 500}};
  const auto samples = samples_of(scene, 200'000);
  SearchRun run(one_search(kThreeSearches));
  std::vector<std::string> first;
  for (const std::int64_t longest : {200'000, 30'000, 2500, 300}) {
    std::mt19937 random(longest);
    run.detections.clear();
    for (const auto& [from, to] :
         {std::pair<std::int64_t, std::int64_t>{1234, 60'000}, {60'100, 90'000}, {140'000, 200'000}}) {
      for (std::int64_t n = from, count = 0; n < to; n += count) {
        count = std::min<std::int64_t>(1 + random() % longest, to - n);
        run.push(std::span(samples).subspan(n, count), {.index = n});
        if (random() % 2 == 0) run.settle();
      }
    }
    run.pipeline().finish();
    if (first.empty()) first = sorted_text(run.detections);
    EXPECT_EQ(sorted_text(run.detections), first) << longest;
  }
  EXPECT_GT(first.size(), 40);
}

TEST(Stream, AGapIsCountedAndLaterTimesStayExact) {
  SearchRun run(one_search(kTone));
  const auto samples = tone(250'000);
  for (std::int64_t block = 0; block < 100; ++block) {
    if (block >= 40 && block <= 42) continue;
    run.push(std::span(samples).subspan(2500 * block, 2500),
             {.index = 2500 * block, .time_ns = 1'700'000'000'000'000'000 + 1'000'000 * block});
  }
  run.pipeline().finish();
  const Status status = run.pipeline().status();
  EXPECT_EQ(status.samples_lost, 7500);
  EXPECT_EQ(status.samples_processed, 242'500);
  EXPECT_EQ(status.samples_pending, 0);
  // Of the 123 frames that start before the end, frames 49 and 50 lie wholly in the gap.
  EXPECT_EQ(status.searches[0].frames, 121);
  ASSERT_GE(run.detections.size(), 118);
  for (const Detection& detection : run.detections) {
    EXPECT_EQ(detection.index % 2048, 0);
    EXPECT_EQ(detection.time_ns, 1'700'000'000'000'000'000 + 400 * detection.index);
    EXPECT_EQ(detection.valid_fraction < 1,
              (detection.index > 97'952 && detection.index < 109'548) || detection.index > 247'952);
  }
}

TEST(Stream, AHugeJumpCostsNoFrames) {
  SearchRun run(one_search(kTone, {"search.s.hop=4096"}));
  constexpr std::int64_t kFar = std::int64_t{1} << 50;
  run.push(tone(4096), {.index = 4096});
  run.push(tone(4096), {.index = kFar});
  run.pipeline().finish();
  ASSERT_THAT(run.detections, SizeIs(2));
  EXPECT_EQ(run.detections[1].index, kFar + 2048);
  EXPECT_EQ(run.pipeline().status().searches[0].frames, 2);
  EXPECT_EQ(run.pipeline().status().samples_lost, kFar - 8192);
}

TEST(Stream, ARestartARetuneAndAnEndEachStartAnEpoch) {
  SearchRun run(one_search(kTone, {"search.s.hop=4096"}));
  run.push(tone(2048), {.index = 0});
  run.push(tone(4096), {.index = 0});
  run.push(tone(4096), {.center_frequency_hz = 100e6, .end = true});
  run.push(tone(4096));
  run.pipeline().finish();
  ASSERT_THAT(run.detections, SizeIs(4));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(run.detections[i].epoch, i);
    EXPECT_EQ(run.detections[i].index, i == 2 ? 6144 : 2048);
    EXPECT_EQ(run.detections[i].valid_fraction, i == 0 ? 0.5 : 1);
    EXPECT_NEAR(chirp(run.detections[i]).frequency_hz, i == 2 ? 100.3e6 : 1420.3e6, 600);
  }
  EXPECT_EQ(run.pipeline().status().samples_lost, 0);
}

TEST(Stream, ABandStaysOnTheSkyWhenTheRadioIsRetuned) {
  SearchRun run(one_search(kTone, {"search.s.band={center_hz=1420.5e6, width_hz=2e5}", "search.s.hop=4096"}));
  const auto samples = tone(40'960);
  run.push(samples, {.center_frequency_hz = 1420.15e6});
  EXPECT_THROW(run.push(samples, {.center_frequency_hz = 900e6}), InputError);
  run.pipeline().finish();
  ASSERT_THAT(run.detections, SizeIs(1));
  EXPECT_NEAR(chirp(run.detections[0]).frequency_hz, 1420.45e6, 30);
  EXPECT_EQ(run.pipeline().status().samples_received, 40'960);
}

TEST(Stream, OverloadIsCountedWithDropAndLosesNothingWithWait) {
  for (const std::string policy : {"drop", "wait"}) {
    SearchRun run(one_search(kThreeSearches, {"input.buffer_s=0.01", "input.on_overload=" + policy}));
    const auto block = samples_of(quiet_scene(), 25'000);
    for (int i = 0; i < 250; ++i) run.push(block);
    run.pipeline().finish();
    const Status status = run.pipeline().status();
    EXPECT_EQ(status.samples_dropped > 0, policy == "drop");
    EXPECT_EQ(status.samples_processed + status.samples_dropped, 6'250'000);
    EXPECT_EQ(status.samples_lost, 0);
  }
}

TEST(Stream, ASampleIsPendingUntilItsLastFrameIsDone) {
  SearchRun run(one_search(kTone));
  run.push(tone(9000));
  run.settle();
  EXPECT_EQ(run.pipeline().status().samples_processed, 3 * 2048);
  EXPECT_GT(run.pipeline().status().latency_us.p50, 0);
}

TEST(Stream, ArraysComeOnlyWhileTheyAreWanted) {
  SearchRun run(one_search(kTone, {"search.s.hop=4096", "search.s.power={trials=[0]}"}));
  for (const bool wanted : {false, true, false}) {
    run.pipeline().want_power("s", wanted);
    run.push(tone(10'000));
    run.settle();
  }
  ASSERT_THAT(run.powers, SizeIs(1));
  EXPECT_EQ(run.powers[0].index, 3 * 4096 + 2048);
  EXPECT_THAT(run.spectra, IsEmpty());
}

TEST(Stream, NoiseAfterAMutedStretchIsNoSignal) {
  SearchRun run(one_search(kThreeSearches));
  for (int muted = 20'000; muted < 30'000; muted += 777) {
    auto samples = samples_of(quiet_scene(muted), 60'000);
    std::fill_n(samples.begin(), muted, Iq{});
    EXPECT_THAT(run.search(samples), IsEmpty()) << muted;
  }
}

TEST(Stream, StatusReportsTheClippedFraction) {
  SearchRun run(one_search(kTone, {"input.format=ci8"}));
  auto samples = tone(8000);
  std::fill_n(samples.begin(), 1000, Iq(0, -500));
  run.search(samples);
  EXPECT_DOUBLE_EQ(run.pipeline().status().clipped_fraction, 0.125);
}

}  // namespace
}  // namespace dechirp::test
