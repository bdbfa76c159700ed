#include <gmock/gmock.h>

#include "dechirp/error.hpp"
#include "tests/pipeline/faulty_device.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Fault = FaultyDevice::Fault;
using Kind = Event::Kind;

class ChangeOver : public testing::Test {
 protected:
  void play(SearchRun& run, std::int64_t first, std::int64_t end) const {
    for (std::int64_t n = first; n < end; n += 2500)
      run.push(std::span(samples_).subspan(n, std::min<std::int64_t>(2500, end - n)));
  }

  static void expect_all_searched(SearchRun& run) {
    run.pipeline().finish();
    EXPECT_EQ(run.pipeline().status().samples_processed, 200'000);
    EXPECT_EQ(run.pipeline().status().samples_dropped, 0);
  }

  static std::vector<Detection> named(std::vector<Detection> detections, const std::string& name) {
    std::erase_if(detections, [&](const Detection& detection) { return detection.search != name; });
    return detections;
  }

  std::vector<Iq> samples_ = samples_of(busy_scene(), 200'000);
  FaultyDevice device_;
};

TEST_F(ChangeOver, TheCpuRedoesWhatAFailedDeviceHadInHandAndTheDeviceComesBack) {
  const auto expected = sorted_text(SearchRun(one_search(kThreeSearches), device_.maker()).search(samples_));
  device_.never_seem_late();
  for (const Fault fault : {Fault::submit, Fault::collect, Fault::hang}) {
    SearchRun run(one_search(kThreeSearches, {"compute.timeout_s=0.1", "compute.retry_s=0.001"}), device_.maker());
    play(run, 0, 120'000);
    run.settle();
    device_.set(fault);
    play(run, 120'000, 150'000);
    const Event failover = run.await(Kind::failover);
    EXPECT_THAT(failover.detail, HasSubstr(fault == Fault::hang ? "hung" : "planted error"));
    EXPECT_THAT(failover.index, testing::AllOf(testing::Gt(80'000), testing::Le(120'000)));
    run.settle();
    EXPECT_EQ(run.pipeline().status().backend, "cpu");
    EXPECT_TRUE(run.pipeline().status().on_fallback);

    device_.set(Fault::none);
    run.await(Kind::recovery);
    play(run, 150'000, 200'000);
    expect_all_searched(run);
    EXPECT_EQ(run.pipeline().status().backend, "opencl");
    EXPECT_FALSE(run.pipeline().status().on_fallback);
    EXPECT_THAT(run.events_of(Kind::failover), SizeIs(1));
    EXPECT_EQ(sorted_text(run.detections), expected);
  }
}

TEST_F(ChangeOver, ADeviceThatIsBusyWithOtherStreamsHasNotHung) {
  SearchRun run(one_search(kThreeSearches, {"compute.timeout_s=1e-6"}), device_.maker());
  device_.set(Fault::busy);
  play(run, 0, 20'000);
  for (int turn = 0; turn < 1000; ++turn) run.pipeline().advance({});
  EXPECT_THAT(run.events_of(Kind::failover), SizeIs(0));
  device_.set(Fault::hang);
  EXPECT_THAT(run.await(Kind::failover).detail, HasSubstr("hung"));
}

TEST_F(ChangeOver, AFailedComparisonHandsOverToTheCpu) {
  SearchRun run(one_search(kThreeSearches, {"compute.compare=true"}), device_.maker());
  device_.set(Fault::wrong);
  while (run.events_of(Kind::failover).empty()) run.search(samples_);
  EXPECT_THAT(run.await(Kind::failover).detail, HasSubstr("differ from the CPU's"));
  EXPECT_EQ(run.pipeline().status().samples_pending, 0);
}

TEST_F(ChangeOver, ADeviceThatFailsFromTheStartIsTriedAgainAndAgain) {
  device_.set(Fault::build);
  SearchRun run(one_search(kThreeSearches, {"compute.retry_s=0.001"}), device_.maker());
  EXPECT_TRUE(run.pipeline().status().on_fallback);
  while (device_.builds() < 4) run.settle();
  EXPECT_THAT(run.events_of(Kind::recovery), IsEmpty());
  device_.set(Fault::none);
  EXPECT_EQ(run.await(Kind::recovery).detail, "faulty");
}

TEST_F(ChangeOver, ADeviceThatHangsAsItStartsIsStoodInFor) {
  device_.set(Fault::hung_build);
  SearchRun run(one_search(kThreeSearches, {"compute.build_timeout_s=0.1", "compute.retry_s=600"}), device_.maker());
  EXPECT_TRUE(run.pipeline().status().on_fallback);
  EXPECT_THAT(named(run.search(samples_), "pulses"), SizeIs(10));
  device_.set(Fault::none);
}

TEST_F(ChangeOver, SamplesThatWaitForAHungBuildAreIllHealth) {
  SearchRun run(one_search(kThreeSearches, {"compute.build_timeout_s=0.1", "compute.failover=false"}), device_.maker());
  device_.set(Fault::hung_build);
  EXPECT_TRUE(run.pipeline().status().healthy);
  run.push(samples_, {.center_frequency_hz = 1420.01e6});
  while (run.pipeline().status().healthy) run.pipeline().advance(std::chrono::milliseconds(10));
  device_.set(Fault::none);
  expect_all_searched(run);
  EXPECT_TRUE(run.pipeline().status().healthy);
}

TEST_F(ChangeOver, AReloadToNoSearchesLeavesNothingPending) {
  SearchRun run(one_search(kThreeSearches));
  play(run, 0, 200'000);
  run.settle();
  Settings none = one_search(kThreeSearches);
  none.searches.clear();
  run.reload(none);
  run.await(Kind::reload);
  expect_all_searched(run);
}

TEST_F(ChangeOver, ReloadsInQuickSuccessionDoubleNoPulse) {
  SearchRun run(one_search(kThreeSearches));
  play(run, 0, 125'000);
  std::size_t reloads = 0;
  for (const std::string length : {"65536", "8192", "32768"}) {
    run.settle();
    run.reload(one_search(kThreeSearches, {"search.pulses.fft_length=" + length}));
    run.await(Kind::reload, ++reloads);
  }
  play(run, 125'000, 200'000);
  expect_all_searched(run);
  EXPECT_THAT(named(run.detections, "pulses"), SizeIs(10));
}

TEST_F(ChangeOver, WithoutFailoverAFailureIsThrown) {
  SearchRun run(one_search(kThreeSearches, {"compute.failover=false"}), device_.maker());
  device_.set(Fault::collect);
  EXPECT_THROW(run.search(samples_), BackendError);
}

TEST_F(ChangeOver, AReloadLeavesUnchangedSearchesUndisturbedAndFindsEachPulseOnce) {
  const auto undisturbed = SearchRun(one_search(kThreeSearches)).search(samples_);
  ASSERT_THAT(named(undisturbed, "pulses"), SizeIs(10));
  for (const std::int64_t cut : {3000, 91'000, 131'000, 137'500}) {
    SearchRun run(one_search(kThreeSearches));
    play(run, 0, cut);
    Settings changed = one_search(kThreeSearches, {"search.pulses.fft_length=16384", "search.narrow.name=renamed"});
    changed.searches[0].origin = "moved:1";
    run.reload(changed);
    const Event reload = run.await(Kind::reload);
    play(run, cut, 200'000);
    expect_all_searched(run);

    EXPECT_LE(reload.index, cut);
    EXPECT_EQ(sorted_text(named(run.detections, "s")), sorted_text(named(undisturbed, "s")));
    const auto pulses = named(run.detections, "pulses");
    ASSERT_THAT(pulses, SizeIs(10)) << cut;
    for (int i = 0; i < 10; ++i) EXPECT_NEAR(pulses[i].index, 10'000 + 20'000 * i, 1);
    EXPECT_EQ(named(run.detections, "renamed").back().index, named(undisturbed, "narrow").back().index);
    EXPECT_EQ(run.pipeline().status().searches[1].name, "renamed");
  }
}

TEST_F(ChangeOver, AChangedDriftSearchGoesOnWithTheNextSpan) {
  const auto undisturbed = named(SearchRun(one_search(kThreeSearches)).search(samples_), "s");
  SearchRun run(one_search(kThreeSearches));
  play(run, 0, 100'000);
  run.reload(one_search(kThreeSearches, {"search.s.dynamic_range_db=90"}));
  run.await(Kind::reload);
  play(run, 100'000, 200'000);
  expect_all_searched(run);
  EXPECT_EQ(sorted_text(named(run.detections, "s")), sorted_text(undisturbed));
}

TEST_F(ChangeOver, ASearchForChirpsOfOneSignCanBeChangedWhileSamplesWait) {
  // Its diagnosis looks for the other sign in all that is held, which must have an end.
  constexpr const char* kRising = "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [1e8]";
  SearchRun run(one_search(kRising));
  play(run, 0, 100'000);
  run.reload(one_search(kRising, {"search.s.rate_hz_per_s=[2e8]"}));
  while (run.events_of(Kind::reload).empty()) {
    // The first block goes to the back end at once, and the second waits.
    play(run, 0, 5000);
    run.pipeline().advance(std::chrono::milliseconds(1));
  }
  run.pipeline().finish();
  EXPECT_EQ(run.pipeline().status().samples_processed, run.pipeline().status().samples_received);
}

TEST_F(ChangeOver, NoSpanIsReportedTwiceWhenASearchGetsAnotherHopOrIsRemovedAndPutBack) {
  // The second search's long frames keep the pipeline's position far behind the first's.
  const std::string two =
      "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0]\n[[search]]\nname = 'slow'\n"
      "kind = 'drift'\nfft_length = 131072\nrate_hz_per_s = [0]";
  Scene scene = quiet_scene();
  scene.chirps = {{0, 200'000, 3e5, 0, 1}};
  samples_ = samples_of(scene, 200'000);
  for (const bool removes : {false, true}) {
    SearchRun run(one_search(two));
    play(run, 0, 25 * 4096 + 100);
    run.settle();
    if (removes) {
      run.reload(one_search(two, {"search.s.name=other"}));
      run.await(Kind::reload);
    }
    run.reload(one_search(two, {"search.s.hop=4096"}));
    run.await(Kind::reload, removes ? 2 : 1);
    play(run, 25 * 4096 + 100, 200'000);
    expect_all_searched(run);

    std::vector<std::int64_t> indices;
    for (const Detection& detection : named(run.detections, "s")) indices.push_back(detection.index);
    EXPECT_EQ(std::ranges::adjacent_find(indices, std::greater_equal()), indices.end()) << removes;
    EXPECT_THAT(indices, testing::IsSupersetOf({24 * 4096 + 2048, 25 * 4096 + 2048}));
  }
}

TEST_F(ChangeOver, ARetuneDoesNotStopTheOldSearchesWhileAReloadIsBuilt) {
  constexpr const char* kTone = "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0]";
  SearchRun run(one_search(kTone), device_.maker());
  device_.set(Fault::hung_build);
  run.reload(one_search(kTone, {"search.s.band={center_hz=1420.31e6, width_hz=2e5}"}));
  run.settle();
  run.push(samples_, {.center_frequency_hz = 1420.01e6});
  run.settle();
  EXPECT_GT(run.pipeline().status().samples_processed, 190'000);
  EXPECT_FALSE(run.pipeline().status().on_fallback);

  device_.set(Fault::none);
  run.await(Kind::reload);
  run.detections.clear();
  run.push(samples_, {.end = true});
  run.settle();
  ASSERT_FALSE(run.detections.empty());
  EXPECT_NEAR(run.detections.back().number("frequency_hz"), 1420.314e6, 1000);
}

TEST_F(ChangeOver, ARefusedRetuneDoesNotSpoilAReload) {
  SearchRun run(one_search(kThreeSearches));
  EXPECT_THROW(run.push(samples_, {.center_frequency_hz = 0}), InputError);
  run.reload(one_search(kThreeSearches));
  while (run.events.empty()) run.settle();
  EXPECT_EQ(run.events.front().kind, Kind::reload);
}

TEST_F(ChangeOver, WhatArrivesWhileAReloadRebuildsItsEstimatesIsNotOverload) {
  const Settings settings = one_search("kind = 'drift'\nfft_length = 65536\nhop = 65536\nrate_hz_per_s = [0]",
                                       {"input.buffer_s=0.01", "input.on_overload=drop"});
  SearchRun run(settings);
  const auto block = std::span(samples_).first(65'536);
  for (int i = 0; i < 40; ++i) {
    run.push(block);
    run.settle();
  }
  run.reload(settings);
  run.await(Kind::reload);
  for (int i = 0; i < 30; ++i) run.push(block);
  run.pipeline().finish();
  EXPECT_EQ(run.pipeline().status().samples_processed, 70 * 65'536);
}

TEST_F(ChangeOver, AnImpossibleReloadLeavesTheOldSearchesAndEveryCallIsAnswered) {
  SearchRun run(one_search(kThreeSearches));
  play(run, 0, 100'000);
  run.reload(one_search(kThreeSearches, {"search.pulses.fft_length=64"}));
  EXPECT_THAT(run.await(Kind::reload_failed).detail, HasSubstr("fft_length"));
  EXPECT_EQ(run.pipeline().status().reloads, 0);
  for (int i = 0; i < 3; ++i) {
    run.reload(one_search(kThreeSearches));
    run.pipeline().advance({});
  }
  run.await(Kind::reload, 3);
  play(run, 100'000, 200'000);
  expect_all_searched(run);
  EXPECT_THAT(named(run.detections, "pulses"), SizeIs(10));
}

}  // namespace
}  // namespace dechirp::test
