#include "io/sources/radio_timeline.hpp"

#include <gtest/gtest.h>

#include <cmath>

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
  arrive(2, 8'000'000);
  const auto after = arrive(3, 9'123'000);
  EXPECT_EQ(after.index, 2123);
  EXPECT_FALSE(after.estimated);
  EXPECT_EQ(after.time_ns, kHostUtcNs + 2'123'000);
}

TEST_F(RadioTimelines, TimestampsThatCountBytesInventNoGap) {
  for (std::int64_t ms = 0; ms < 10; ++ms) EXPECT_EQ(arrive(ms + 1, ms * 2'000'000).index, ms * 1000);
  timeline_.note_overflow();
  EXPECT_EQ(arrive(101, 200'000'000).index, 100'000);
}

TEST_F(RadioTimelines, SettingTheRadiosClockIsNoGap) {
  arrive(1, 7'000'000);
  EXPECT_EQ(arrive(2, 0).index, 1000);
  const auto on_utc = arrive(3, kHostUtcNs + 42);
  EXPECT_EQ(on_utc.index, 2000);
  EXPECT_EQ(on_utc.time_ns, kHostUtcNs + 42);
}

TEST(RadioTimeline, UtcFollowsTheHostsClockThroughACrystalsDriftAndTheHostsJitter) {
  constexpr std::int64_t kStartNs = 1'700'000'000'000'000'000;
  constexpr std::int64_t kTransfer = 50'000;
  for (const double drift : {-50e-6, 50e-6}) {
    for (const bool is_stamped : {false, true}) {
      RadioTimeline timeline(1e6);
      for (std::int64_t index = 0; index < 3600 * 1'000'000L; index += kTransfer) {
        const auto true_s = [&](std::int64_t sample) { return static_cast<double>(sample) / 1e6 * (1 + drift); };
        const double host_s = true_s(index + kTransfer) + (index / kTransfer % 3 == 1 ? 0.02 : 0);
        const auto stamp_ns = is_stamped ? std::optional(1000 * index) : std::nullopt;
        const auto place = timeline.place({kTransfer, stamp_ns, host_s, kStartNs + std::llround(host_s * 1e9), true});
        ASSERT_EQ(place.index, index);
        ASSERT_NEAR(static_cast<double>(place.time_ns.value_or(0) - kStartNs) / 1e9, true_s(index), 1e-3);
      }
    }
  }
}

TEST_F(RadioTimelines, ALossThatGoesUnreportedStepsUtcButABacklogDoesNot) {
  const auto steps_s = [this](std::int64_t first_ms, std::int64_t count, bool fresh) {
    double sum = 0;
    for (std::int64_t i = 0; i < count; ++i) sum += arrive(first_ms + (fresh ? i : 0), {}, fresh).clock_step_s;
    return sum;
  };
  arrive(1);
  EXPECT_EQ(steps_s(3001, 3000, false), 0);
  EXPECT_EQ(steps_s(3002, 3000, true), 0);
  EXPECT_DOUBLE_EQ(steps_s(6002 + 40, 3000, true), 0.04);
}

TEST_F(RadioTimelines, ARadioThatKeepsUtcIsNotCorrected) {
  for (std::int64_t ms = 0; ms < 3000; ++ms) {
    const std::int64_t radio_ns = kHostUtcNs + ms * 1'000'000;
    ASSERT_EQ(arrive(ms + 500, radio_ns).time_ns, radio_ns);
  }
}

TEST_F(RadioTimelines, AClockThatRestartsWithTheRadioDoesNotSizeTheGap) {
  arrive(1, 0);
  timeline_.note_reopening();
  EXPECT_EQ(arrive(2001, 5'000'000).index, 2'000'000);
  EXPECT_EQ(arrive(2002, 6'000'000).index, 2'001'000);
}

}  // namespace
}  // namespace dechirp
