// What the pipeline says of itself: stages, load, the trace and the comparison with the CPU.
#include <gmock/gmock.h>

#include "kernels/simd/simd.hpp"
#include "pipeline/epoch_run.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using std::chrono::microseconds;

JobRecord::TimePoint at(std::int64_t us) { return JobRecord::TimePoint(microseconds(us)); }

/// 1000 samples, in hand for 200 us, of which the kernels take 80.
JobRecord job_at(std::int64_t us, bool timed) {
  return {.samples = 1000,
          .timed = timed,
          .received = at(us - 5),
          .staging = at(us),
          .submitting = at(us + 4),
          .submitted = at(us + 30),
          .device = DeviceTimes{at(us + 20), at(us + 50), at(us + 55), at(us + 135), at(us + 150)},
          .collected = at(us + 175),
          .published = at(us + 200)};
}

TEST(JobMeter, TheStagesAddUpToTheLatency) {
  JobMeter meter(1e6, nullptr, at(0));
  meter.add(job_at(1000, true));
  std::vector<double> stages;
  for (const LatencySummary& stage : meter.stages_us()) stages.push_back(stage.max);
  EXPECT_THAT(stages, testing::ElementsAre(10, 20, 30, 80, 40, 25));
}

TEST(JobMeter, AFewTimedJobsGiveTheLoadOfAllAndItFallsWhenTheStreamStops) {
  JobMeter meter(1e6, nullptr, at(0));
  int timed_jobs = 0;
  for (std::int64_t us = 0; us < 1'000'000; us += 1000) {
    const bool timed = meter.should_time(true, at(us));
    timed_jobs += timed ? 1 : 0;
    meter.add(job_at(us, timed));
  }
  EXPECT_LT(timed_jobs, 10);
  const Load load = meter.load(at(1'000'000));
  EXPECT_NEAR(load.device_busy_fraction, 0.08, 1e-6);
  EXPECT_NEAR(load.headroom, 5, 1e-6);
  EXPECT_EQ(meter.load(at(2'000'000)).device_busy_fraction, 0);
}

TEST(Trace, KeepsTheLatestEvents) {
  Trace trace(3);
  for (int i = 0; i < 5; ++i) trace.add({.start = at(i), .end = at(i), .index = i});
  EXPECT_EQ(trace.forgotten(), 2);
  ASSERT_EQ(trace.events().size(), 3);
  EXPECT_EQ(trace.events().front().index, 2);
}

TEST(History, KeepsTheOrderOfCopiedAndOwnedBlocksAndLetsGoOfTheirOwners) {
  History history({{.format = {Component::u8, false}, .sample_rate_hz = 8}});
  const auto owned = std::make_shared<std::array<std::byte, 3>>(std::array{std::byte{2}, std::byte{3}, std::byte{4}});
  std::byte copied{1};
  history.append({.index = 0, .samples = 1}, &copied, {});
  history.append({.index = 1, .samples = 3}, owned->data(), owned);
  copied = std::byte{5};
  history.append({.index = 4, .samples = 1}, &copied, {});
  EXPECT_EQ(history.room(), 3);

  std::array<std::byte, 5> taken{};
  for (int i = 0; i < 5; ++i) history.read(*history.next({0, i}), i, 1, &taken.at(i));
  history.finish_reads();
  EXPECT_THAT(taken, testing::ElementsAre(std::byte{1}, std::byte{2}, std::byte{3}, std::byte{4}, std::byte{5}));
  history.trim(1);
  EXPECT_EQ(owned.use_count(), 1);
}

TEST(Copier, CopiesEveryByteOfEachBatchAndNoOtherWithOrWithoutHelpers) {
  constexpr std::size_t kMost = 3 * Copier::kLeastSharedBytes + 7;
  std::vector<std::byte> from(kMost);
  for (std::size_t i = 0; i < kMost; ++i) from[i] = static_cast<std::byte>(1 + i % 251);
  for (const std::uint32_t helpers : {0, 3}) {
    Copier copier(helpers);
    for (const std::size_t bytes : {kMost, std::size_t{0}, std::size_t{5}, kMost - 11, Copier::kLeastSharedBytes}) {
      std::vector<std::byte> to(bytes + 1);
      const std::size_t cut = bytes / 3;
      copier.add(to.data(), from.data(), cut);
      copier.add(to.data() + cut, from.data() + cut, bytes - cut);
      copier.finish();
      EXPECT_TRUE(std::equal(to.begin(), to.end() - 1, from.begin())) << bytes << " bytes, " << helpers << " helpers";
      EXPECT_EQ(to.back(), std::byte{});
    }
  }
}

/// Searches noise, cut smaller than a frame, until one frame has been rerun. `spoil` changes the live back end's plan.
ComparisonLog::Totals compare(const std::string& search, const std::function<void(BackendPlan&)>& spoil) {
  struct Nobody final : ResultSink {
    void on_detection(const Detection& /*detection*/) override {}
  } sink;
  constexpr std::int64_t kBlock = 700;
  const Settings settings = one_search(search);
  const auto searches = std::make_shared<const std::vector<SearchPlan>>(plan_searches(settings));
  const std::vector<std::byte> wire = to_wire(settings.input.format, samples_of(quiet_scene(), 60 * kBlock));
  const auto log = std::make_shared<ComparisonLog>();
  {
    Compute compute{std::make_shared<Settings>(settings), searches, plan_backend(settings.input, *searches, 0x1p22)};
    BackendPlan live = with_probes(compute.plan);
    spoil(live);
    compute.backend = make_comparing_backend(make_simd_backend(live, {.threads = 1}), compute.plan, log, false);
    Tallies tallies{.meter = {1, nullptr, {}}};
    History history(settings.input);
    std::optional<EpochRun> run;
    for (std::int64_t index = 0; index < 60 * kBlock; index += kBlock) {
      history.append({.index = index, .samples = kBlock}, &wire[index * settings.input.sample_bytes()], {});
      if (!run) run.emplace(Epoch{}, std::vector{true, false}, history, compute, sink, tallies);
      for (run->submit(false); run->in_flight(); run->submit(false)) run->collect(std::chrono::seconds(1));
    }
  }
  return log->totals();
}

TEST(Comparison, PassesARightBackEndAndExposesAWrongOne) {
  for (const char* search :
       {"kind = 'drift'\nfft_length = 2048\nintegrate = 2\nrate_hz_per_s = { min = -1e8, max = 1e8 }",
        "kind = 'drift'\nfft_length = 256\nrate_hz_per_s = [0]\n"
        "band = { center_hz = 1420.3e6, width_hz = 2e5 }",
        "kind = 'dispersion'\ndm = { min = 1, max = 3 }",
        "kind = 'replica'\nreplicas = ['gps-l1ca:1-3']\ndoppler_hz = [0, 500]"}) {
    SCOPED_TRACE(search);
    const ComparisonLog::Totals right = compare(search, [](BackendPlan& /*plan*/) {});
    EXPECT_GE(right.frames, 1);
    EXPECT_LT(right.max_error, 1e-5);
    EXPECT_GT(right.trial_samples, 0);
    EXPECT_GT(compare(search, [](BackendPlan& plan) { plan.input.conjugate = true; }).max_error, 0.1);
  }
}

}  // namespace
}  // namespace dechirp::test
