#include "pipeline/post/rate_cap.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

struct CapRun {
  explicit CapRun(double per_s) : cap(per_s, withheld) {}

  /// These return the significance of what passes.
  std::vector<double> offer(double time_s, double significance, const std::string& veto = {}) {
    return step({{.search = "s", .time_s = time_s, .log10_p = -significance, .veto = veto}}, time_s);
  }
  std::vector<double> wait_until(double time_s) { return step({}, time_s); }
  std::vector<double> step(std::vector<Detection> detections, double settled_s) {
    cap(detections, settled_s);
    std::vector<double> passed;
    for (const Detection& detection : detections) {
      passed.push_back(-detection.log10_p);
      ++in_second[std::floor(detection.time_s)];
    }
    return passed;
  }

  std::uint64_t withheld = 0;
  RateCap cap;
  std::map<double, int> in_second;
};

TEST(RateCap, PassesHalfAtOnceRanksTheRestAndRanksAllAfterACrowdedSecond) {
  using testing::ElementsAre;
  CapRun run(4);
  EXPECT_THAT(run.offer(0.1, 10), ElementsAre(10));
  EXPECT_THAT(run.offer(0.2, 11), ElementsAre(11));
  for (const double significance : {12, 50, 13, 40}) EXPECT_THAT(run.offer(0.5, significance), ElementsAre());
  EXPECT_THAT(run.wait_until(0.999), ElementsAre());
  EXPECT_THAT(run.wait_until(1), ElementsAre(50, 40));
  for (const double significance : {10, 20, 30, 40, 50}) EXPECT_THAT(run.offer(1.5, significance), ElementsAre());
  EXPECT_THAT(run.offer(2.5, 9), ElementsAre(50, 40, 30, 20));
  EXPECT_THAT(run.offer(3.5, 8), ElementsAre(9, 8));
  EXPECT_EQ(run.withheld, 3);
}

TEST(RateCap, AVetoedDetectionTakesOnlyTheRoomThatTrueOnesLeave) {
  using testing::ElementsAre;
  CapRun run(3);
  for (const double significance : {70, 90, 80, 60}) EXPECT_THAT(run.offer(0, significance, "burst"), ElementsAre());
  EXPECT_THAT(run.offer(0.5, 10), ElementsAre(10));
  EXPECT_THAT(run.offer(0.6, 11), ElementsAre(11));
  EXPECT_THAT(run.offer(1.1, 12), ElementsAre(90, 12));
  EXPECT_EQ(run.withheld, 3);
}

TEST(RateCap, IsHardAndAccountsForAllThoughDetectionsStraddleTheSeconds) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform;
  for (const double per_s : {0.25, 1.0, 2.5, 7.0}) {
    CapRun run(per_s);
    std::size_t passed = 0;
    double now_s = 1;
    for (int i = 0; i < 2000; ++i) {
      now_s += std::pow(uniform(random), 8);
      const Detection late{.search = "s", .time_s = now_s - 0.1 * uniform(random), .log10_p = -uniform(random)};
      passed += run.step({late}, now_s).size();
    }
    passed += run.wait_until(std::numeric_limits<double>::infinity()).size();
    EXPECT_EQ(passed + run.withheld, 2000);
    std::map<double, int> in_period;
    for (const auto& [second, count] : run.in_second) in_period[std::floor(second * std::min(per_s, 1.0))] += count;
    for (const auto& [period, count] : in_period) EXPECT_LE(count, std::max(per_s, 1.0)) << per_s << ' ' << period;
  }
}

constexpr std::int64_t kCappedFrame = 4096;

Settings capped(const std::vector<std::string>& overrides = {}) {
  return one_search(
      "kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = [0, 2e7]\nmax_detections_per_s = 100", overrides);
}

/// A carrier of 20 dB in every frame, and ten chirps of 50 dB that come after it has used up the cap.
std::vector<Iq> chirps_beside_a_carrier(std::int64_t frames) {
  Scene scene = quiet_scene();
  scene.chirps = {{0, frames * kCappedFrame, -7e5, 0, std::sqrt(1e2 / kCappedFrame)}};
  for (int i = 0; i < 10; ++i) {
    scene.chirps.push_back({(120 + 13 * i) * kCappedFrame, kCappedFrame, 5e5, 2e7, std::sqrt(1e5 / kCappedFrame)});
  }
  return samples_of(scene, frames * kCappedFrame);
}

std::ptrdiff_t count_chirps(const std::vector<Detection>& found) {
  return std::ranges::count_if(found, [](const Detection& detection) { return detection.snr_db > 45; });
}

TEST(RateCap, KeepsTenStrongChirpsBesideAWeakCarrierHoweverTheStreamIsCut) {
  const std::vector<Iq> samples = chirps_beside_a_carrier(620);
  SearchRun run(capped());
  for (std::size_t first = 0; first < samples.size(); first += 9973) {
    run.push(std::span(samples).subspan(first, std::min<std::size_t>(9973, samples.size() - first)));
    run.settle();
  }
  EXPECT_EQ(run.detections.size(), 100) << "the first second is over, and the second waits";
  EXPECT_EQ(count_chirps(run.detections), 10);
  run.pipeline().finish();
  EXPECT_EQ(run.detections.size(), 110);
  EXPECT_TRUE(std::ranges::is_sorted(run.detections, {}, &Detection::index));
  EXPECT_EQ(sorted_text(run.detections), sorted_text(SearchRun(capped()).search(samples)));
}

TEST(RateCap, AReloadThatChangesTheSearchLosesNothingThatWasWaiting) {
  SearchRun run(capped());
  run.push(chirps_beside_a_carrier(260));
  run.settle();
  EXPECT_EQ(count_chirps(run.detections), 0);
  run.reload(capped({"search.s.threshold_db=30"}));
  run.await(Event::Kind::reload);
  run.pipeline().finish();
  EXPECT_EQ(count_chirps(run.detections), 10);
}

}  // namespace
}  // namespace dechirp::test
