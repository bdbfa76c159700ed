#include <gmock/gmock.h>

#include <boost/math/special_functions/gamma.hpp>
#include <cmath>

#include "dechirp/error.hpp"
#include "pipeline/planning/noise_sum.hpp"
#include "pipeline/planning/plan.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

SearchPlan plan(const std::string& search, const std::vector<std::string>& overrides = {}) {
  return plan_searches(one_search(search, overrides)).front();
}

std::string refusal(const std::string& search, const std::vector<std::string>& overrides = {}) {
  try {
    plan(search, overrides);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no refusal";
}

TEST(Planning, AGridStartsAtItsMinimumOrLiesOnMultiplesOfTheDefaultStep) {
  const std::string drift = "kind = 'drift'\nfft_length = 2500\n";
  EXPECT_THAT(plan(drift + "rate_hz_per_s = { min = 1, max = 8, step = 3 }").trials, ElementsAre(1, 4, 7));
  EXPECT_THAT(plan(drift + "rate_hz_per_s = { min = -1e6, max = 4e6 }").trials, ElementsAre(-2e6, 0, 2e6, 4e6));
  EXPECT_THAT(plan(drift + "rate_hz_per_s = { min = 1, max = 4e5 }\nintegrate = 4\nhop = 2500").trials,
              ElementsAre(0, 2.5e5, 5e5));
}

TEST(Planning, TheAstropulseBankFitsOnChip) {
  const SearchPlan pulses = plan("kind = 'dispersion'\ndm = { min = -830, max = 830 }");
  EXPECT_EQ(pulses.bank.length, 32768);
  EXPECT_NEAR(pulses.trials.size(), 30'000, 200);
}

TEST(Planning, ARefusalNamesThePlaceAndTheChangeThatFits) {
  EXPECT_THAT(refusal("kind = 'dispersion'\ndm = [100]\nfft_length = 32768",
                      {"input.center_frequency_hz=150e6", "input.sample_rate_hz=2.4e6"}),
              AllOf(HasSubstr("test.toml:"), HasSubstr("sweeps 1416"), HasSubstr("2097152")));
  EXPECT_THAT(refusal("kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = 0, max = 1e9, step = 1 }"),
              HasSubstr("give a step of"));
  EXPECT_THAT(
      refusal("kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0]\nband = { center_hz = 1e6, width_hz = 1e5 }"),
      HasSubstr("not inside the input"));
  EXPECT_THAT(refusal("kind = 'replica'\nreplicas = ['sweep:0:1e5:1e-3']\nintegrate = 2"),
              HasSubstr("Leave integrate out"));
  EXPECT_THAT(refusal("kind = 'dispersion'\ndm = { min = -1, max = 2 }", {"input.center_frequency_hz=4e88"}),
              HasSubstr("Check input.center_frequency_hz"));
}

TEST(Planning, WiderBoxcarsGetTheNarrowestOnesProbability) {
  const SearchPlan pulses = plan("kind = 'dispersion'\ndm = [10]\nthreshold_db = 13");
  ASSERT_EQ(pulses.bank.boxcars.size(), 10);
  for (const Boxcar& boxcar : pulses.bank.boxcars) {
    EXPECT_NEAR(std::log(boost::math::gamma_q<double, double>(boxcar.width, boxcar.threshold)), -std::pow(10, 1.3),
                1e-3);
  }
}

TEST(NoiseSum, MatchesTheExactTailOfIndependentAndOfCorrelatedPowers) {
  for (const double powers : {1, 2, 30, 5000}) {
    const double threshold = NoiseSum(std::array{1.0}, powers).threshold(-30, 0);
    EXPECT_NEAR(std::log(boost::math::gamma_q(powers, threshold)), -30, 0.1);
  }
  // Two amplitudes of correlation 0.5 are two independent powers with means of 1.5 and 0.5.
  EXPECT_NEAR(std::log(1.5) - NoiseSum(std::array{1.0, 0.5}, 1).threshold(-30, 0) / 1.5, -30, 0.1);
  // An estimate from n powers makes the tail of one (1 + T / n)^-n.
  EXPECT_NEAR(-400 * std::log1p(NoiseSum(std::array{1.0}, 1).threshold(-30, 1.0 / 400) / 400), -30, 0.15);
}

}  // namespace
}  // namespace dechirp::test
