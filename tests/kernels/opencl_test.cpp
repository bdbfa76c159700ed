#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <map>

#include "kernels/opencl/validation.hpp"
#include "pipeline/self_test.hpp"
#include "tests/kernels/opencl_support.hpp"

namespace dechirp::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// A CPU's driver takes seconds to compile each length, so there one length stands for each arrangement of passes.
std::vector<std::uint32_t> lengths() {
  if (opencl_devices().front().is_gpu || std::getenv("DECHIRP_TEST_EVERY_LENGTH") != nullptr) return every_length();
  return {64, 512, 2046, 4099, 25000, 1 << 17};
}

INSTANTIATE_TEST_SUITE_P(OpenCl, Conformance, testing::Values(self_tested(opencl_case())));
INSTANTIATE_TEST_SUITE_P(OpenCl, AtLength,
                         testing::Combine(testing::Values(self_tested(opencl_case())), testing::ValuesIn(lengths())));

constexpr const char* kDrift =
    "kind = 'drift'\nrate_hz_per_s = [-1e9, -2e7, 0, 3e6, 1e9]\npower = { trials = [0, 1e9] }";
constexpr std::uint64_t kKiB = 1024;

TEST(OpenCl, With32KbOfLocalMemoryFramesOf4096AreStillFused) {
  expect_agreement(opencl_case({.local_memory_bytes = 32 * kKiB}, "fused"), search_at(4096, kDrift),
                   something_for_every_search(9000));
}

TEST(OpenCl, With32KbOfLocalMemoryFramesOf32768TakeTwoPasses) {
  expect_agreement(opencl_case({.local_memory_bytes = 32 * kKiB, .batch_bytes = 512 * kKiB}, "fused, two passes"),
                   search_at(32768, "kind = 'dispersion'\ndm = { min = 0, max = 0.4, step = 0.1 }"),
                   something_for_every_search(70'000));
}

TEST(OpenCl, LengthsWithSmallFactorsAreFusedIfTheyFit) {
  const std::vector<Iq> samples = something_for_every_search(5000);
  // Two, three and four passes.
  for (const std::uint32_t length : {600, 1000, 2401}) {
    expect_agreement(opencl_case({}, "fused, mixed radix"), search_at(length, kDrift), samples);
  }
  expect_agreement(opencl_case({.local_memory_bytes = 16 * kKiB}, "general (VkFFT)"), search_at(2401, kDrift), samples);
}

TEST(OpenCl, MixedRadicesTakeWindowsSumsListsAndBoxcars) {
  const BackendCase mixed = self_tested(opencl_case({}, "fused, mixed radix"));
  const std::vector<Iq> samples = something_for_every_search(8000);
  expect_agreement(
      mixed,
      search_at(1000, kDrift,
                {"search.s.integrate=3", "search.s.window=hann", "search.s.hop=601", "search.s.threshold_db=6"}),
      samples);
  expect_agreement(
      mixed,
      search_at(2400, "kind = 'dispersion'\ndm = [-0.3, 0.2, 0.21]\nmax_width = 128", {"search.s.threshold_db=5"}),
      samples);
}

TEST(OpenCl, BatchesMayCutSpansAndTrialsAnywhere) {
  const std::vector<Iq> samples = something_for_every_search(3000);
  for (const std::uint64_t batch_bytes : {5 * kKiB, 33 * kKiB}) {
    expect_agreement(self_tested(opencl_case({.batch_bytes = batch_bytes})), search_at(512, kDrift), samples);
    expect_agreement(self_tested(opencl_case({.batch_bytes = batch_bytes})),
                     search_at(512,
                               "kind = 'replica'\nreplicas = ['sweep:-3e5:3e5:1e-5', 'sweep:3e5:0:1e-5']\n"
                               "doppler_hz = [-1e4, 0, 2e4]\npower = { trials = [0, 2e4] }"),
                     samples);
  }
}

TEST(OpenCl, ConditioningInOneKernelIsRightOverMoreFramesThanItRemembers) {
  const BackendCase merged = self_tested(opencl_case({.merge_conditioning = true}));
  const std::vector<Iq> samples = something_for_every_search(12'000);
  expect_agreement(merged, search_at(512, kDrift, {"search.s.blank_impulses_db=12"}), samples, {4000, 4400});
  expect_agreement(merged, search_at(512, "kind = 'dispersion'\ndm = [0.2]\nmax_width = 8"), samples);
}

TEST(OpenCl, ConditioningInOneKernelLeavesOutStuckRunsOfWindowedFrames) {
  std::vector<Iq> samples = something_for_every_search(14'000);
  std::fill_n(samples.begin() + 5000, 700, Iq(3, -2));
  std::fill_n(samples.begin() + 9216, 31, Iq(1, 1));
  expect_agreement(opencl_case({.merge_conditioning = true}), search_at(4096, kDrift, {"search.s.window=hann"}),
                   samples);
}

TEST(OpenCl, AVariantThatGivesAWrongAnswerYieldsToTheNext) {
  const ScopedVariable find("CL_SPY_FIND", "0.707106781f");
  const ScopedVariable put("CL_SPY_PUT", "0.7f");
  expect_agreement(opencl_case({.merge_conditioning = true}, "general (VkFFT)"), search_at(64, kDrift),
                   something_for_every_search(500));
}

constexpr std::uint32_t kManyFrames = 256;

/// One bank of one trial, in which every cell is above threshold.
BackendPlan plain_plan(std::uint32_t length) {
  return {.input = {.format = {Component::u8}, .slot_samples = kManyFrames * length},
          .banks = {{.length = length,
                     .hop = length,
                     .cells = length,
                     .max_frames = kManyFrames,
                     .trials = QuadraticPhases{.rates = {Turns{1} << 50}},
                     .boxcars = {{.threshold = 1, .quiet_reference = 1e6}},
                     .row_peaks = kMaxRowPeaks}}};
}

TEST(OpenCl, WhenNoVariantIsRightTheErrorSaysSo) {
  const ScopedVariable find("CL_SPY_FIND", "float2 x = walk->frame[at];");
  const ScopedVariable put("CL_SPY_PUT", "float2 x = 1.01f * walk->frame[at];");
  EXPECT_THAT([] { make_opencl_backend(plain_plan(64), {}); }, ThrowsMessage<BackendError>(HasSubstr("wrong answer")));
}

TEST(OpenCl, AKernelThatFailsToBuildShowsItsLog) {
  const ScopedVariable find("CL_SPY_FIND", "M_PI_F");
  const ScopedVariable put("CL_SPY_PUT", "not_a_constant");
  EXPECT_THAT([] { make_opencl_backend(plain_plan(64), {}); },
              ThrowsMessage<BackendError>(HasSubstr("not_a_constant")));
}

TEST(OpenCl, InaccurateNativeSinesAreNotUsed) {
  const ScopedVariable find("CL_SPY_FIND", "native_sin(radians)");
  const ScopedVariable put("CL_SPY_PUT", "0.999f * native_sin(radians)");
  expect_agreement(opencl_case({}, "fused"), search_at(64, kDrift), something_for_every_search(500));
}

TEST(OpenCl, AnUnknownDeviceIsRefusedWithTheNamesOfTheOthers) {
  EXPECT_THAT([] { make_opencl_backend(plain_plan(64), {.device = "Difference Engine"}); },
              ThrowsMessage<BackendError>(HasSubstr(opencl_devices().front().name)));
}

void submit_noise(Backend& backend, std::uint32_t length, std::int64_t position, std::uint32_t frames) {
  for (std::byte& byte : backend.free_slot()) byte = static_cast<std::byte>(std::rand() >> 8);
  backend.submit(
      {.position = position, .samples = frames * length, .banks = {{.first_sample = position, .frames = frames}}});
}

TEST(OpenCl, AnUnfinishedJobIsKeptAndAFailedOneIsAnError) {
  const std::unique_ptr<Backend> backend = make_opencl_backend(plain_plan(64), {});
  submit_noise(*backend, 64, 0, 1);
  {
    const ScopedFault hung("hang");
    EXPECT_EQ(backend->collect(std::chrono::microseconds(500)), nullptr);
  }
  const JobResults* results = backend->collect(std::chrono::minutes(5));
  ASSERT_NE(results, nullptr);
  EXPECT_FALSE(results->banks[0].peaks.empty());

  submit_noise(*backend, 64, 64, 1);
  const ScopedFault failed("error");
  EXPECT_THAT([&] { backend->collect(std::chrono::minutes(5)); }, ThrowsMessage<BackendError>(HasSubstr("-5")));
}

TEST(OpenCl, KeepingWarmChangesNoResultAndLeavesAFaultToTheNextJob) {
  const std::unique_ptr<Backend> backend = make_opencl_backend(plain_plan(64), {});
  const auto search = [&](std::uint32_t samples) {
    backend->submit({.samples = samples, .banks = {{.frames = 1}}});
    const JobResults* results = backend->collect(std::chrono::minutes(5));
    std::map<std::uint32_t, float> sums;
    for (const Peak& peak : results->banks[0].peaks) sums[peak.cell] = peak.sum;
    return sums;
  };
  for (std::byte& byte : backend->free_slot()) byte = static_cast<std::byte>(std::rand() >> 8);
  backend->keep_warm();
  const auto first = search(64);
  EXPECT_FALSE(first.empty());
  backend->keep_warm();
  EXPECT_EQ(search(0), first) << "the ring has changed";

  const ScopedFault failed("error");
  backend->keep_warm();
  EXPECT_THROW(search(0), BackendError);
}

TEST(OpenCl, ResultsThatCannotBeRightAreAnError) {
  const std::unique_ptr<Backend> backend = make_opencl_backend(plain_plan(64), {});
  const ScopedFault garbage("garbage");
  submit_noise(*backend, 64, 0, 1);
  EXPECT_THAT([&] { backend->collect(std::chrono::minutes(5)); },
              ThrowsMessage<BackendError>(HasSubstr("wrong answer")));
}

TEST(OpenCl, APeakOutsideItsBankIsRejected) {
  const BankPlan bank = plain_plan(64).banks.front();
  const Peak sound{.cell = 63, .width = 1, .sum = 5, .maximum_cell = 63, .maximum = 5};
  const auto vet_with = [&](auto Peak::*field, auto value) {
    Peak peak = sound;
    peak.*field = value;
    opencl::validate(bank, 2, {.peaks = {&peak, 1}});
  };
  EXPECT_NO_THROW(vet_with(&Peak::span, 1));
  EXPECT_THROW(vet_with(&Peak::span, 2), BackendError);
  EXPECT_THROW(vet_with(&Peak::trial, 1), BackendError);
  EXPECT_THROW(vet_with(&Peak::cell, 64), BackendError);
  EXPECT_THROW(vet_with(&Peak::width, 0), BackendError);
  EXPECT_THROW(vet_with(&Peak::maximum_cell, 62), BackendError);
  EXPECT_THROW(vet_with(&Peak::sum, std::nanf("")), BackendError);
}

TEST(OpenCl, TheSelfTestNoticesWrongAnswersAndGivesUpOnAHang) {
  const BackendPlan plan = plain_plan(64);
  for (const auto& [fault, message] : {std::pair{"wrong", "wrong answer"}, std::pair{"hang", "did not finish"}}) {
    const std::unique_ptr<Backend> backend = make_opencl_backend(plan, {});
    const ScopedFault faulty(fault);
    const std::chrono::milliseconds patience(fault == std::string("hang") ? 20 : 300'000);
    EXPECT_THAT([&] { self_test(*backend, plan, patience); }, ThrowsMessage<BackendError>(HasSubstr(message)));
  }
}

TEST(OpenCl, ADeviceWithoutRoomIsAnError) {
  const ScopedFault full("full");
  EXPECT_THAT([] { make_opencl_backend(plain_plan(64), {}); },
              ThrowsMessage<BackendError>(HasSubstr("not enough memory")));
}

TEST(OpenCl, NothingIsCreatedOrReleasedAfterConstruction) {
  const std::string log = testing::TempDir() + "cl_spy_" + std::to_string(getpid());
  const ScopedVariable logging("CL_SPY_LOG", log);
  for (const std::uint32_t length : {64, 2046, 2047}) {
    const std::unique_ptr<Backend> backend = make_opencl_backend(plain_plan(length), {});
    ASSERT_TRUE(std::filesystem::remove(log)) << "the spy saw nothing of the construction";
    // Jobs alone and in pairs, with few peaks and with more than the first read holds.
    submit_noise(*backend, length, 0, 1);
    EXPECT_GT(backend->collect(std::chrono::minutes(5))->banks[0].peaks.size(), 0);
    submit_noise(*backend, length, length, kManyFrames);
    submit_noise(*backend, length, (1 + kManyFrames) * length, kManyFrames);
    for (std::size_t job = 0; job < Backend::kSlots; ++job) {
      EXPECT_GT(backend->collect(std::chrono::minutes(5))->banks[0].peaks.size(), 16 * kManyFrames);
    }
    EXPECT_FALSE(std::filesystem::exists(log));
  }
  std::filesystem::remove(log);
}

}  // namespace
}  // namespace dechirp::test
