#include "kernels/simd/simd.hpp"

#include <cmath>

#include "tests/kernels/comparison.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {
namespace {

BackendCase simd_case(const std::string& target, std::uint32_t threads) {
  return {target, [=](const BackendPlan& plan) { return make_simd_backend(plan, {threads, target}); }};
}

std::vector<BackendCase> every_target() {
  std::vector<BackendCase> cases;
  for (const std::string& target : simd_targets()) cases.push_back(self_tested(simd_case(target, 3)));
  return cases;
}

/// Longer frames only add stages of the same kinds, so they are left to the fastest target.
std::vector<std::tuple<BackendCase, std::uint32_t>> targets_and_lengths() {
  std::vector<std::uint32_t> lengths = every_length();
  lengths.insert(lengths.end(), {72, 1000, 6144});
  std::vector<std::tuple<BackendCase, std::uint32_t>> cases;
  for (const std::string& name : simd_targets()) {
    const BackendCase target = simd_case(name, 3);
    for (const std::uint32_t length : lengths) {
      if (length <= (target.name == simd_target() ? 1U << 20U : 1U << 15U)) cases.emplace_back(target, length);
    }
  }
  return cases;
}

/// Banks with enough trials on an even grid that most are stepped from their neighbours.
class ManyTrials : public testing::TestWithParam<BackendCase> {};

INSTANTIATE_TEST_SUITE_P(Simd, Conformance, testing::ValuesIn(every_target()));
INSTANTIATE_TEST_SUITE_P(Simd, AtLength, testing::ValuesIn(targets_and_lengths()));
INSTANTIATE_TEST_SUITE_P(Simd, ManyTrials, testing::ValuesIn(every_target()));

/// One chirp that puts every row above threshold, and one that only its own trials show.
std::vector<Iq> two_chirps(std::int64_t count) {
  Scene scene = quiet_scene();
  scene.chirps = {{0, count / 2, 3e5, 2e8, 8}, {0, count, -6e5, -1e8, 0.3}};
  return samples_of(scene, count);
}

Settings drift_bank(const std::vector<std::string>& overrides) {
  return one_search(R"(
    kind = "drift"
    fft_length = 512
    rate_hz_per_s = { min = -1.05e9, max = 1.05e9, step = 1e6 }
    threshold_db = 11
    power = { trials = [2e8] }
  )",
                    overrides);
}

std::vector<Iq> two_pulses() {
  Scene scene = quiet_scene();
  scene.pulses = {{2500, 9, 1e5}, {5200.5, -3, 200}};
  return samples_of(scene, 9000);
}

Settings dispersion_bank() {
  return one_search(R"(
    kind = "dispersion"
    fft_length = 2048
    dm = { min = -10, max = 10.5, step = 0.07 }
    max_width = 128
    threshold_db = 11
  )");
}

TEST_P(ManyTrials, DriftRowsStayAccurateToTheEndOfEachBlock) {
  Settings settings = drift_bank({"search.s.rate_hz_per_s=[2e8]"});
  std::vector<double> rates;
  for (int trial = -1050; trial <= 1050; ++trial) rates.push_back(trial * 1e6);
  settings.searches[0].power = {.trials = rates};
  expect_agreement(GetParam(), settings, two_chirps(600));
}

TEST_P(ManyTrials, DriftPeaks) { expect_agreement(GetParam(), drift_bank({}), two_chirps(1100)); }

TEST_P(ManyTrials, DriftIntegratedAtAGeneralLength) {
  const Settings settings = drift_bank({"search.s.fft_length=1000", "search.s.integrate=3", "search.s.threshold_db=7",
                                        "search.s.rate_hz_per_s={min=-3e8, max=3e8, step=3e6}"});
  expect_agreement(GetParam(), settings, two_chirps(4000));
}

TEST_P(ManyTrials, DispersionPeaks) { expect_agreement(GetParam(), dispersion_bank(), two_pulses()); }

TEST(SimdBackend, GivesTheSameBitsWhateverTheJobsAndThreads) {
  const BackendCase one = simd_case("", 1);
  const BackendCase many = simd_case("", 7);
  expect_identical(one, many, drift_bank({}), two_chirps(20'000));
  expect_identical(one, many, drift_bank({"search.s.fft_length=1000", "search.s.integrate=3"}), two_chirps(20'000));
  expect_identical(one, many, drift_bank({"search.s.band={center_hz=1420.3e6, width_hz=4e5}", "input.format=ci8"}),
                   two_chirps(20'000));
  expect_identical(one, many, dispersion_bank(), two_pulses());
  const Settings screened = drift_bank({"search.s.threshold_db=15", "search.s.rate_hz_per_s={min=-9e9, max=9e9}"});
  ASSERT_TRUE(plan_searches(screened).front().bank.screen);
  expect_identical(one, many, screened, two_chirps(20'000));
}

TEST(SimdBackend, RefusesAnUnknownInstructionSet) {
  EXPECT_THROW(make_simd_backend({}, {.target = "abacus"}), BackendError);
}

}  // namespace
}  // namespace dechirp::test
