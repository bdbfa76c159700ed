#include "pipeline/planning/memory.hpp"

#include <gmock/gmock.h>

#include "dechirp/error.hpp"
#include "kernels/simd/simd.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {
namespace {

TEST(Memory, TheEstimateFromAnOutlineIsJustAboveWhatTheSimdBackEndTakes) {
  for (const char* search : {
           "kind = 'drift'\nfft_length = 65536\nrate_hz_per_s = { min = 0, max = 1e4 }\nintegrate = 20",
           "kind = 'drift'\nfft_length = 4000\nrate_hz_per_s = [0]\nband = { center_hz = 1420e6, width_hz = 1e5 }",
           "kind = 'dispersion'\nfft_length = 262144\ndm = { min = 0, max = 9 }\npower = { trials = [1, 2, 3] }",
           "kind = 'drift'\nfft_length = 4000\nrate_hz_per_s = { min = -1e8, max = 1e8 }",
           "kind = 'drift'\nfft_length = 524288\nrate_hz_per_s = { min = -2e4, max = 2e4 }",
           "kind = 'replica'\nreplicas = ['gps-l1ca:1-32']\nintegrate = 100",
       }) {
    const Settings settings = one_search(search, {"input.channels=2"});
    const BackendPlan outline = plan_backend(settings.input, outline_searches(settings), kCpuJobTrialSamples);
    double estimate = outline.simd_shared_bytes(2);
    for (const BankPlan& bank : outline.banks) estimate += bank.needs(outline.input).simd_bytes;
    const BackendPlan plan = plan_backend(settings.input, plan_searches(settings), kCpuJobTrialSamples);
    const auto taken = static_cast<double>(make_simd_backend(plan, {.threads = 2})->memory_bytes());
    EXPECT_THAT(estimate / taken, testing::AllOf(testing::Gt(0.95), testing::Lt(1.3))) << search;
  }
}

TEST(Memory, OnlyADeviceThatCannotFailOverSparesTheHostItsBuffers) {
  const auto check = [](const std::vector<std::string>& overrides) {
    const Settings settings =
        one_search("kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0]\nintegrate = 10000", overrides);
    check_memory(settings, outline_searches(settings), {.bytes = 9e8, .imposed_by = "the test allows"});
  };
  EXPECT_THAT(
      [&] {
        check({"compute.backend=opencl", "input.format=cu8", "input.channels=3"});
      },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("900 MB that the test allows")));
  EXPECT_NO_THROW(check({"compute.backend=opencl", "input.format=cu8", "input.channels=3", "compute.failover=false"}));
}

TEST(Memory, JobsShrinkToFitASmallDeviceAndNotForALargeOne) {
  const Settings settings = one_search("kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = -4e8, max = 4e8 }");
  const std::vector<SearchPlan> searches = outline_searches(settings);
  const auto peak_bytes = [&](double device_bytes) {
    const BankPlan bank = plan_backend(settings.input, searches, kGpuJobTrialSamples, device_bytes).banks.front();
    return 2.0 * bank.max_spans() * bank.trial_count() * bank.row_peaks * sizeof(Peak);
  };
  EXPECT_LE(peak_bytes(1e9), 1e9 / 8);
  EXPECT_EQ(peak_bytes(8e9), peak_bytes(1e15));
}

}  // namespace
}  // namespace dechirp::test
