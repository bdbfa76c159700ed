#include "io/sources/radio_timeline.hpp"

#include <gtest/gtest.h>

namespace dechirp {
namespace {

/// A radio at 1 MS/s, whose transfers are 1 ms long.
class RadioTimelines : public testing::Test {
 protected:
  static constexpr std::int64_t kHostUtcNs = 1'700'000'000'000'000'000;

  RadioTimeline::Place arrive(std::int64_t host_ms, std::optional<std::int64_t> hardware_ns = {}, bool fresh = true) {
    return timeline_.place({1000, hardware_ns, host_ms / 1e3, kHostUtcNs + host_ms * 1'000'000, fresh});
  }

  RadioTimeline timeline_{1e6};
};

TEST_F(RadioTimelines, ALateHostLosesNothingWithoutAnOverflow) {
  EXPECT_EQ(arrive(1).time_ns, kHostUtcNs);
  const auto late = arrive(500, {}, false);
  EXPECT_EQ(late.index, 1000);
  EXPECT_EQ(late.time_ns, kHostUtcNs + 1'000'000);
}

TEST_F(RadioTimelines, TheHostsClockSizesAnOverflowFromTheLastFreshTransfer) {
  arrive(1);
  arrive(400, {}, false);
  timeline_.note_overflow();
  const auto after = arrive(501);
  EXPECT_EQ(after.index, 500'000);
  EXPECT_EQ(after.lost, 498'000);
  EXPECT_TRUE(after.estimated);
  EXPECT_EQ(after.time_ns, kHostUtcNs + 500'000'000);
}

TEST_F(RadioTimelines, AnOverflowOfNoApparentLengthIsStillAGap) {
  arrive(1);
  timeline_.note_overflow();
  EXPECT_EQ(arrive(1).lost, 1);
}

TEST_F(RadioTimelines, TimestampsShowAGapThatTheDriverDoesNotReport) {
  arrive(1, 7'000'000);
  const auto after = arrive(2, 8'123'000);
  EXPECT_EQ(after.index, 1123);
  EXPECT_FALSE(after.estimated);
  EXPECT_EQ(after.time_ns, kHostUtcNs + 1'123'000);
}

TEST_F(RadioTimelines, SettingTheRadiosClockIsNoGap) {
  arrive(1, 7'000'000);
  EXPECT_EQ(arrive(2, 0).index, 1000);
  const auto on_utc = arrive(3, kHostUtcNs + 42);
  EXPECT_EQ(on_utc.index, 2000);
  EXPECT_EQ(on_utc.time_ns, kHostUtcNs + 42);
}

TEST_F(RadioTimelines, AClockThatRestartsWithTheRadioDoesNotSizeTheGap) {
  arrive(1, 0);
  timeline_.note_reopening();
  EXPECT_EQ(arrive(2001, 5'000'000).index, 2'000'000);
  EXPECT_EQ(arrive(2002, 6'000'000).index, 2'001'000);
}

}  // namespace
}  // namespace dechirp
