#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <numeric>

#include "tests/pipeline/faulty_device.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using Fault = FaultyDevice::Fault;
using Kind = Event::Kind;

/// The same few cases on every run, unless RC_PARAMS asks for others.
void seed_properties() { setenv("RC_PARAMS", "seed=1420 max_success=12", 0); }

std::int64_t between(std::int64_t least, std::int64_t end) {
  return *rc::gen::resize(100, rc::gen::inRange(least, end));
}

bool one_in(std::int64_t chances) { return between(0, chances) == chances - 1; }

/// Runs of samples, with gaps between them.
std::vector<std::pair<std::int64_t, std::int64_t>> any_runs() {
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  for (std::int64_t first = between(0, 5000); first < 200'000;) {
    runs.emplace_back(first, std::min<std::int64_t>(first + between(1, 150'000), 200'000));
    first = runs.back().second + between(1, one_in(2) ? 100 : 50'000);
  }
  return runs;
}

/// Pushes the runs in pieces of any size, and calls `meanwhile` after each.
void push_in_pieces(SearchRun& run, std::span<const Iq> samples,
                    const std::vector<std::pair<std::int64_t, std::int64_t>>& runs,
                    const std::function<void()>& meanwhile) {
  const std::int64_t longest = std::int64_t{300} << between(0, 8);
  for (const auto& [first, end] : runs) {
    for (std::int64_t n = first, count = 0; n < end; n += count) {
      count = std::min(between(1, longest), end - n);
      run.push(samples.subspan(n, count), {.index = n});
      if (one_in(2)) run.settle();
      meanwhile();
    }
  }
  run.pipeline().finish();
}

std::vector<std::string> search_whole(SearchRun& run, std::span<const Iq> samples,
                                      const std::vector<std::pair<std::int64_t, std::int64_t>>& runs) {
  run.detections.clear();
  for (const auto& [first, end] : runs) run.push(samples.subspan(first, end - first), {.index = first});
  run.pipeline().finish();
  return sorted_text(std::exchange(run.detections, {}));
}

/// kThreeSearches and two screened ones.
Settings five_searches(const std::vector<std::string>& overrides = {}) {
  const Settings settings = one_search(std::string(kThreeSearches) + R"(
    [[search]]
    name = "many_rates"
    kind = "drift"
    fft_length = 8192
    hop = 8192
    rate_hz_per_s = { min = -5e7, max = 1e6 }
    [[search]]
    name = "many_dms"
    kind = "dispersion"
    dm = { min = 40, max = 60 }
  )",
                                       overrides);
  EXPECT_EQ(std::ranges::count_if(plan_searches(settings),
                                  [](const SearchPlan& plan) { return plan.bank.screen.has_value(); }),
            2);
  return settings;
}

TEST(Properties, AnyCuttingOfAStreamGivesTheSameDetections) {
  seed_properties();
  const auto samples = samples_of(busy_scene(), 200'000);
  SearchRun run(five_searches());
  EXPECT_TRUE(rc::check([&] {
    const auto runs = any_runs();
    const auto expected = search_whole(run, samples, runs);
    push_in_pieces(run, samples, runs, [] {});
    RC_ASSERT(expected.size() > 10U);
    RC_ASSERT(sorted_text(run.detections) == expected);
  }));
}

TEST(Properties, FailoversAndReloadsAtAnyMomentChangeNoDetection) {
  seed_properties();
  const auto samples = samples_of(busy_scene(), 200'000);
  const Settings settings = five_searches({"compute.retry_s=0.001"});
  EXPECT_TRUE(rc::check([&] {
    FaultyDevice device;
    SearchRun run(settings, device.maker());
    const auto runs = any_runs();
    const auto expected = search_whole(run, samples, runs);
    const std::int64_t fails_at = between(0, 200'000);
    const std::int64_t mends_at = between(fails_at, 250'000);
    std::int64_t reload_at = between(0, 200'000);
    push_in_pieces(run, samples, runs, [&] {
      const std::int64_t index = run.pipeline().status().index;
      device.set(index >= fails_at && index < mends_at ? Fault::collect : Fault::none);
      if (index >= mends_at && run.pipeline().status().on_fallback) run.await(Kind::recovery);
      if (index < reload_at) return;
      reload_at = kMaxIndex;
      run.reload(settings);
      if (one_in(2)) run.await(Kind::reload);
    });
    RC_ASSERT(sorted_text(run.detections) == expected);
    RC_ASSERT(run.pipeline().status().samples_pending == 0U);
  }));
}

std::uint64_t samples_in(const std::vector<Event>& events) {
  return std::transform_reduce(events.begin(), events.end(), std::uint64_t{0}, std::plus(),
                               [](const Event& event) { return event.samples.value_or(0); });
}

TEST(Properties, EverySampleIsCountedUnderAnyMixOfGapsRestartsOverloadAndFaults) {
  seed_properties();
  const auto samples = samples_of(quiet_scene(), 100'000);
  EXPECT_TRUE(rc::check([&] {
    const bool waits = one_in(4);
    const Settings settings = one_search(kThreeSearches, {"input.buffer_s=0.01", "compute.retry_s=0.001",
                                                          waits ? "input.on_overload=wait" : "input.on_overload=drop"});
    FaultyDevice device;
    SearchRun run(settings, device.maker());
    std::uint64_t sent = 0;
    std::uint64_t skipped = 0;
    std::size_t epochs = 0;
    std::optional<std::int64_t> next;
    double center_hz = 1420e6;
    Status before = run.pipeline().status();
    for (int step = 0; step < 60; ++step) {
      std::int64_t index = next.value_or(0);
      if (one_in(8)) index += between(1, std::int64_t{1} << between(1, 45));
      if (one_in(20)) index = between(0, index + 1);
      const bool retunes = one_in(40);
      if (retunes) center_hz += 1e3;
      const bool follows = next && index >= *next;
      if (follows) skipped += index - *next;
      if (!follows || retunes) ++epochs;
      const std::int64_t count = between(1, 100'000);
      const bool end = one_in(25);
      run.push(std::span(samples).first(count), {.index = index, .center_frequency_hz = center_hz, .end = end});
      sent += count;
      next = end ? std::nullopt : std::optional(index + count);

      if (one_in(15)) run.pipeline().advance(std::chrono::milliseconds(100));
      if (one_in(30)) run.reload(settings);
      if (one_in(15)) device.set(one_in(2) ? Fault::submit : Fault::none);
      const Status status = run.pipeline().status();
      RC_ASSERT(status.samples_processed + status.samples_dropped <= sent);
      RC_ASSERT(status.samples_processed >= before.samples_processed);
      before = status;
    }
    run.pipeline().finish();
    const Status status = run.pipeline().status();
    RC_CLASSIFY(status.samples_dropped > 0, "overloaded");
    RC_CLASSIFY(status.failovers > 0, "failed over");
    RC_ASSERT(status.samples_received == sent);
    RC_ASSERT(status.samples_processed + status.samples_dropped == sent);
    RC_ASSERT(!waits || status.samples_dropped == 0);
    RC_ASSERT(status.samples_lost == skipped);
    RC_ASSERT(samples_in(run.events_of(Kind::gap)) == skipped);
    RC_ASSERT(samples_in(run.events_of(Kind::drop)) == status.samples_dropped);
    RC_ASSERT(run.events_of(Kind::epoch).size() == epochs);
  }));
}

}  // namespace
}  // namespace dechirp::test
