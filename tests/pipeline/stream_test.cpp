#include <gmock/gmock.h>

#include <cstring>

#include "dechirp/error.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kTone = "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0]";

std::vector<Iq> tone(std::int64_t count) {
  Scene scene = quiet_scene();
  scene.chirps = {{0, count, 3e5, 0, 1}};
  return samples_of(scene, count);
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
  ASSERT_THAT(run.events_of(Event::Kind::gap), SizeIs(1));
  EXPECT_EQ(run.events.back().index, 100'000);
  EXPECT_EQ(run.events.back().samples, 7500);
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
    EXPECT_EQ(run.await(Event::Kind::epoch, i + 1).index, i == 2 ? 4096 : 0);
    EXPECT_EQ(run.detections[i].index, i == 2 ? 6144 : 2048);
    EXPECT_EQ(run.detections[i].valid_fraction, i == 0 ? 0.5 : 1);
    EXPECT_NEAR(run.detections[i].number("frequency_hz"), i == 2 ? 100.3e6 : 1420.3e6, 600);
  }
  EXPECT_EQ(run.pipeline().status().samples_lost, 0);
}

TEST(Stream, AGapAtARetuneIsCounted) {
  SearchRun run(one_search(kTone));
  run.push(tone(4096), {.index = 0});
  run.push(tone(4096), {.index = 7096, .center_frequency_hz = 100e6});
  EXPECT_EQ(run.pipeline().status().samples_lost, 3000);
  const Event gap = run.await(Event::Kind::gap);
  EXPECT_EQ(std::tuple(gap.epoch, gap.index, gap.samples), std::tuple(0, 4096, 3000));
}

TEST(Stream, TheFirstIndexIsNoGapEvenAfterBareBlocks) {
  SearchRun run(one_search(kTone));
  run.push(tone(4096));
  run.push(tone(4096), {.index = 1'000'000'000});
  EXPECT_EQ(run.pipeline().status().samples_lost, 0);
  EXPECT_EQ(run.await(Event::Kind::epoch, 2).index, 1'000'000'000);
}

TEST(Stream, AHeaderWithoutSamplesHoldsForThoseThatFollow) {
  SearchRun run(one_search(kTone, {"search.s.hop=4096"}));
  run.push({}, {.index = 0, .time_ns = 1000});
  run.push(tone(4096), {.index = 4096});
  run.pipeline().finish();
  EXPECT_EQ(run.pipeline().status().samples_lost, 4096);
  ASSERT_THAT(run.detections, SizeIs(1));
  EXPECT_EQ(run.detections[0].time_ns, 1000 + 400 * 6144);
}

TEST(Stream, AfterARefusedRetuneNothingIsSearchedAtTheOldFrequency) {
  SearchRun run(one_search(kTone, {"search.s.band={center_hz=1420.3e6, width_hz=2e5}", "search.s.hop=4096"}));
  const auto samples = tone(40'960);
  EXPECT_THROW(run.push(samples, {.center_frequency_hz = 900e6}), InputError);
  EXPECT_THROW(run.push(samples), InputError);
  run.push(samples, {.center_frequency_hz = 1420e6});
  run.pipeline().finish();
  ASSERT_THAT(run.detections, SizeIs(1));
  EXPECT_EQ(run.detections[0].index, 2 * 40'960 + 20'480);
}

TEST(Stream, ARetuneIsPlannedInTheBackgroundAndThePlanIsKept) {
  SearchRun run(one_search(kTone, {"search.s.band={center_hz=1420.3e6, width_hz=2e5}", "search.s.hop=4096"}));
  const auto samples = tone(4096);
  const auto at = [&](double center_hz) {
    return Block{.samples = std::as_bytes(std::span(samples)), .center_frequency_hz = center_hz};
  };
  const std::array centers{1420.01e6, 1420.02e6, 1420.03e6, 1420e6};
  for (const double center_hz : centers) {
    while (!run.pipeline().prepare_for(at(center_hz))) run.pipeline().advance({});
    run.push(samples, {.center_frequency_hz = center_hz});
    run.settle();
  }
  for (const double center_hz : centers) EXPECT_TRUE(run.pipeline().prepare_for(at(center_hz)));

  run.reload(one_search(kTone, {"search.s.band={center_hz=1418.86e6, width_hz=2e5}", "search.s.hop=4096"}));
  run.await(Event::Kind::reload);
  EXPECT_THROW(run.push(samples, {.center_frequency_hz = 1420.03e6}), InputError);
}

TEST(Stream, ABandStaysOnTheSkyWhenTheRadioIsRetuned) {
  SearchRun run(one_search(kTone, {"search.s.band={center_hz=1420.5e6, width_hz=2e5}", "search.s.hop=4096"}));
  const auto samples = tone(40'960);
  run.push(samples, {.center_frequency_hz = 1420.15e6});
  EXPECT_THROW(run.push(samples, {.center_frequency_hz = 900e6}), InputError);
  run.pipeline().finish();
  ASSERT_THAT(run.detections, SizeIs(1));
  EXPECT_NEAR(run.detections[0].number("frequency_hz"), 1420.45e6, 30);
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

TEST(Stream, OverloadShedsWholeSpansAndEndsByItself) {
  constexpr std::int64_t kSpan = 3 * 4096;
  SearchRun run(one_search(
      kTone, {"search.s.hop=4096", "search.s.integrate=3", "input.buffer_s=0.01", "input.on_overload=drop"}));
  const auto block = tone(kSpan * 5 / 3);
  for (int i = 0; i < 3 * 100; ++i) run.push(block);
  const auto drops = run.events_of(Event::Kind::drop);
  for (int i = 0; i < 3; ++i) {
    run.settle();
    run.push(block);
  }
  run.pipeline().finish();

  ASSERT_THAT(drops, testing::Not(IsEmpty()));
  EXPECT_THAT(run.events_of(Event::Kind::drop), SizeIs(drops.size()));
  for (const Event& drop : drops) {
    EXPECT_EQ(drop.index % kSpan, 0);
    EXPECT_EQ(drop.samples.value_or(1) % kSpan, 0);
  }
  const Status status = run.pipeline().status();
  EXPECT_EQ(status.searches[0].frames * 4096, status.samples_processed);
  EXPECT_EQ(run.detections.back().index, status.index - kSpan / 2);
}

TEST(Stream, ABlockLongerThanTheBufferGoesInAtOnceAndIsShedOnlyOnceItIsOverdue) {
  SearchRun run(one_search(kTone, {"input.buffer_s=0.01", "input.on_overload=drop"}));
  Engine& pipeline = run.pipeline();
  const std::vector<std::byte> wire(8 * pipeline.footprint().slot_samples * sizeof(Iq));
  const auto now = Engine::Clock::now();
  pipeline.push({.samples = wire}, now + std::chrono::hours(1));
  EXPECT_EQ(pipeline.status().samples_pending, wire.size() / sizeof(Iq));
  EXPECT_FALSE(pipeline.takes_more());

  pipeline.make_room();
  pipeline.push({.samples = wire}, now - std::chrono::hours(1));
  EXPECT_EQ(pipeline.status().samples_dropped, 0);
  EXPECT_TRUE(pipeline.takes_more());
  pipeline.push({.samples = wire});
  EXPECT_GT(pipeline.status().samples_dropped, wire.size() / sizeof(Iq) / 2);
}

TEST(Stream, TheHistoryLetsGoOfAMessageThatWasMostlyShed) {
  SearchRun run(one_search(kTone, {"input.buffer_s=0.01", "input.history_s=10", "input.on_overload=drop"}));
  Engine& pipeline = run.pipeline();
  auto wire =
      std::make_shared<std::vector<std::byte>>(8 * pipeline.footprint().slot_samples * sizeof(Iq), std::byte{7});
  const std::weak_ptr<void> watched = wire;
  pipeline.push({.samples = *wire, .owner = wire});
  wire.reset();
  EXPECT_FALSE(watched.expired());
  pipeline.push({.samples = to_wire({}, tone(100))});
  EXPECT_TRUE(watched.expired());
  const std::vector<Excerpt> kept = pipeline.recall(0, 0, 100);
  ASSERT_THAT(kept, SizeIs(1));
  EXPECT_EQ(kept[0].bytes.get()[100 * sizeof(Iq) - 1], std::byte{7});
}

TEST(Stream, TheHistoryGivesBackWhatCameWithItsGapsAndTimes) {
  SearchRun run(one_search(kTone, {"search.s.hop=4096"}));
  const auto samples = tone(100'000);
  const auto wire = to_wire({}, samples);
  run.push(std::span(samples).first(40'000), {.index = 0, .time_ns = 1000});
  run.settle();
  run.push(std::span(samples).subspan(50'000), {.index = 50'000});

  const auto held = run.pipeline().held();
  ASSERT_THAT(held, SizeIs(1));
  EXPECT_EQ(std::tuple(held[0].first, held[0].end, held[0].time_ns, held[0].open), std::tuple(0, 100'000, 1000, true));
  std::int64_t recalled = 0;
  for (const Excerpt& excerpt : run.pipeline().recall(0, 123, 99'000)) {
    EXPECT_EQ(std::memcmp(excerpt.bytes.get(), &wire[excerpt.index * sizeof(Iq)], excerpt.samples * sizeof(Iq)), 0);
    EXPECT_EQ(excerpt.time_ns, 1000 + 400 * excerpt.index);
    recalled += excerpt.samples;
  }
  EXPECT_EQ(recalled, 99'000 - 123 - 10'000);
  EXPECT_THAT(run.pipeline().recall(1, 0, 100), IsEmpty());

  for (int i = 0; i < 10; ++i) run.push(samples);
  run.pipeline().finish();
  EXPECT_GT(run.pipeline().held().at(0).first, 800'000);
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
