// Streams that share launches get what each would have got alone.

#include <gmock/gmock.h>

#include <thread>

#include "pipeline/backend_choice.hpp"
#include "tests/kernels/opencl_support.hpp"

extern "C" std::uint64_t cl_spy_launches();

namespace dechirp::test {
namespace {

constexpr std::uint32_t kStreams = 4;
constexpr const char* kFewRates = "kind = 'drift'\nrate_hz_per_s = [0, 1e7]\n";

/// Each has its own length, gain, noise and signals. The last has a pulse in its first frame.
std::vector<std::vector<Iq>> unlike_samples(std::int64_t count, float gain = 1) {
  std::vector<std::vector<Iq>> streams;
  for (std::uint32_t s = 0; s < kStreams; ++s) {
    Scene scene = quiet_scene(s + 1);
    scene.chirps = {{0, count, 1.1e5 * (s + 1), 0, 0.7}, {count / 2, 1500, -3e5, 4e8 * s, 10}};
    scene.pulses = {{700.0 + 3000 * (kStreams - 1 - s), 0.2, 1e5}};
    streams.push_back(samples_of(scene, count - 2000 * std::int64_t{s}));
    for (Iq& sample : streams.back()) sample *= gain * static_cast<float>(s + 1);
  }
  return streams;
}

Totals expect_as_alone(const Settings& settings, const std::vector<std::vector<Iq>>& streams,
                       const OpenClOptions& options = {}) {
  return expect_identical_together(opencl_case(options), self_tested(sharing_case(kStreams, options)), settings,
                                   streams);
}

TEST(SharedLaunches, KeepEachStreamsNoiseAndCounts) {
  const Settings settings = search_at(1024, kFewRates, {"input.format=ci8", "search.s.threshold_db=4"});
  for (const bool merged : {false, true}) {
    const Totals totals = expect_as_alone(settings, unlike_samples(30'000, 4), {.merge_conditioning = merged});
    EXPECT_GT(totals.clipped_samples, 0);
    EXPECT_GT(totals.peaks_overflowed, 0);
  }
}

TEST(SharedLaunches, TuneAndIntegrateTwoInputs) {
  expect_as_alone(search_at(1024,
                            kFewRates + std::string("integrate = 3\nband = { center_hz = 1420.3e6, width_hz = 1e6 "
                                                    "}\npower = { trials = [0], average = 2 }"),
                            {"input.channels=2", "search.s.threshold_db=5"}),
                  unlike_samples(60'000));
}

TEST(SharedLaunches, ExciseAroundPulses) {
  expect_as_alone(search_at(4096, "kind = 'dispersion'\ndm = [0, 0.2]\nmax_width = 64"), unlike_samples(40'000));
}

TEST(SharedLaunches, ScreenEachStreamWithinItsOwnBudget) {
  const Settings settings =
      search_at(1024, "kind = 'drift'\nrate_hz_per_s = { min = -1.6e9, max = 1.6e9 }", {"search.s.threshold_db=13"});
  EXPECT_GT(expect_as_alone(settings, unlike_samples(16'000)).confirmations_skipped, 0);
}

TEST(SharedLaunches, GiveTheSameOnAThreadForEachStream) {
  const Settings settings = search_at(1024, kFewRates);
  const BackendCase sharing = self_tested(sharing_case(kStreams));
  std::vector<std::jthread> threads;
  for (const std::vector<Iq>& samples : unlike_samples(200'000)) {
    threads.emplace_back([&, samples] { expect_identical(opencl_case(), sharing, settings, samples); });
  }
}

TEST(SharedLaunches, HaveRoomForTheRowsOfAllTheirStreams) {
  const auto frames_in_a_round = [](std::uint32_t like) {
    Settings settings = search_at(1024, "kind = 'drift'\nrate_hz_per_s = { min = -5e8, max = 5e8 }");
    settings.compute.backend = ComputeSettings::Backend::opencl;
    settings.compute.streams_on_device = choose_opencl_device({}).global_memory_bytes >> 25U;
    settings.compute.like_streams = std::make_shared<LikeStreams>(like);
    const BuildOrder order{.settings = std::make_shared<const Settings>(settings), .device_only = true};
    return start_backend(order).plan.banks.front().max_frames;
  };
  EXPECT_GE(frames_in_a_round(kStreams), kStreams * frames_in_a_round(1));
}

class ManyLikeStreams : public testing::Test {
 protected:
  ManyLikeStreams() {
    while (backends_.size() < 12) backends_.push_back(like_.make_backend(plan_, {}));
  }

  void submit_a_frame(Backend& backend) const {
    std::ranges::fill(backend.free_slot(), std::byte{});
    backend.submit({.samples = 1024, .banks = {{.restart = true, .frames = 1}}});
  }
  static void finish(Backend& backend) {
    while (backend.collect(std::chrono::seconds(1)) == nullptr) continue;
  }

  const Settings settings_ = search_at(1024, kFewRates);
  const BackendPlan plan_ = plan_backend(settings_.input, {plan_searches(settings_).front()}, 0x1p24);
  LikeStreams like_{12};
  std::vector<std::unique_ptr<Backend>> backends_;
};

TEST_F(ManyLikeStreams, ThatWaitForBothSlotsTakeOneRoundOfLaunches) {
  const auto launches_for = [&](std::size_t streams) {
    const std::uint64_t before = cl_spy_launches();
    for (std::size_t s = 0; s < streams; ++s) submit_a_frame(*backends_[s]);
    for (std::size_t s = 0; s < streams; ++s) finish(*backends_[s]);
    return cl_spy_launches() - before;
  };
  const std::uint64_t one_round = launches_for(1);
  // Where conditioning is one kernel, a lone job needs no launch to unpack it.
  EXPECT_THAT(launches_for(12), testing::AllOf(testing::Ge(3 * one_round), testing::Le(3 * one_round + 1)));
}

TEST_F(ManyLikeStreams, GoOnWhenSomeLeaveWithJobsUnfinished) {
  for (const auto& backend : backends_) submit_a_frame(*backend);
  backends_.erase(backends_.begin(), backends_.end() - 1);
  const JobResults* results = backends_.back()->collect(std::chrono::minutes(1));
  ASSERT_NE(results, nullptr);
  EXPECT_EQ(results->banks.front().frames.size(), 1);
}

TEST_F(ManyLikeStreams, AllLearnOfAFaultAndAreRebuiltWithoutIt) {
  {
    const ScopedFault fault("error");
    EXPECT_THROW(submit_a_frame(*backends_.front()), BackendError);
  }
  EXPECT_THROW(submit_a_frame(*backends_.back()), BackendError);
  const std::unique_ptr<Backend> again = like_.make_backend(plan_, {.failed_at = std::chrono::steady_clock::now()});
  submit_a_frame(*again);
  EXPECT_NE(again->collect(std::chrono::minutes(1)), nullptr);
}

}  // namespace
}  // namespace dechirp::test
