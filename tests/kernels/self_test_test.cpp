#include "pipeline/self_test.hpp"

#include <gmock/gmock.h>

#include <functional>

#include "kernels/simd/simd.hpp"
#include "pipeline/planning/plan.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {
namespace {

BackendPlan plan_of(const std::string& search, const std::vector<std::string>& overrides = {}) {
  const Settings settings = one_search(search, overrides);
  return plan_backend(settings.input, plan_searches(settings), 0x1p26);
}

constexpr const char* kTunedDrift = R"(
  kind = "drift"
  fft_length = 1024
  rate_hz_per_s = { min = -3e7, max = 3e7 }
  band = { center_hz = 1420.3e6, width_hz = 4e5 }
  blank_impulses_db = 6
  power = { trials = [0, 2e7] }
)";

/// The error from a back end that was built to do something other than the plan says.
std::string error_with(const std::function<void(BackendPlan&)>& defect) {
  const BackendPlan plan = plan_of(kTunedDrift, {"input.format=ci8"});
  BackendPlan built = plan;
  defect(built);
  try {
    self_test(*make_simd_backend(built, {.threads = 1}), plan);
  } catch (const BackendError& error) {
    return error.what();
  }
  return "";
}

TEST(SelfTest, NamesTheBankAndTheStepThatIsWrong) {
  const auto expect_error = [](const char* bank, const char* step, const std::function<void(BackendPlan&)>& defect) {
    EXPECT_THAT(error_with(defect), testing::AllOf(testing::HasSubstr(bank), testing::HasSubstr(step)));
  };
  const char* search = "test of search \"s\"";
  const auto rates = [](BankPlan& bank) -> std::vector<Turns>& { return std::get<QuadraticPhases>(bank.trials).rates; };
  EXPECT_EQ(error_with([](BackendPlan&) {}), "");
  expect_error(search, "unpacking", [](BackendPlan& plan) { plan.input.format.component = Component::u8; });
  expect_error(search, "wrong answer", [](BackendPlan& plan) { plan.input.conjugate = true; });
  expect_error("power arrays", "tuning", [](BackendPlan& plan) { plan.banks[1].tuner->taps[20] += 0.01F; });
  expect_error(search, "blanked", [](BackendPlan& plan) { plan.banks[0].conditioning->impulse_limit = 0; });
  expect_error(search, "conditioning", [](BackendPlan& plan) { plan.banks[0].conditioning->flatten_reach = 0; });
  expect_error(search, "transform", [&](BackendPlan& plan) { rates(plan.banks[0]).back() = 0; });
  expect_error(search, "peak search", [](BackendPlan& plan) { plan.banks[0].row_peaks = 1; });
  expect_error("the spectrum", "transform",
               [](BackendPlan& plan) { std::get<QuadraticPhases>(plan.banks[2].trials).window.clear(); });
}

/// Each would take minutes or hours if a whole span were searched, or a whole frame tuned.
TEST(SelfTest, PassesBanksOfWhichItCanTryOnlyASample) {
  for (const char* search : {
           "kind = 'drift'\nfft_length = 65536\nrate_hz_per_s = { min = -1e9, max = 1e9 }",
           "kind = 'drift'\nfft_length = 64\nintegrate = 100000\nrate_hz_per_s = { min = -3e4, max = 3e4, step = 1 }",
           "kind = 'drift'\nfft_length = 65536\nrate_hz_per_s = [0, 1e-3]\nband = { center_hz = 1420e6, width_hz = 100 "
           "}",
       }) {
    const BackendPlan plan = plan_of(search);
    EXPECT_NO_THROW(self_test(*make_simd_backend(plan, {.threads = 2}), plan)) << search;
  }
}

}  // namespace
}  // namespace dechirp::test
