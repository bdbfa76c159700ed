#include "kernels/reference/reference.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "kernels/host/peak_finder.hpp"
#include "kernels/reference/noise.hpp"
#include "tests/kernels/conformance.hpp"

namespace dechirp::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Against itself, the reference shows that it does not depend on how jobs are cut.
const BackendCase kReference{"reference", make_reference_backend};
INSTANTIATE_TEST_SUITE_P(Reference, Conformance, testing::Values(kReference));
INSTANTIATE_TEST_SUITE_P(Reference, AtLength,
                         testing::Combine(testing::Values(kReference), testing::Values(64U, 512U, 2046U)));

TEST(RobustMean, LeavesOutZerosAndOutliersOnBothSides) {
  std::vector<double> values{0, 0.9, 1000, 1.0, 0, 1.1, 0.01};
  EXPECT_NEAR(robust_mean(values, 0.1), 1.0, 1e-12);
}

/// The cell and width of each peak, best first.
std::vector<std::pair<int, int>> peaks_of(const BankPlan& bank, const std::vector<double>& row, int overflowed = 0) {
  std::vector<Peak> peaks;
  EXPECT_EQ(PeakFinder<double>(bank, 1).find(row, 0, 0, peaks), overflowed);
  std::vector<std::pair<int, int>> places;
  places.reserve(peaks.size());
  for (const Peak& peak : peaks) places.emplace_back(peak.cell, peak.width);
  return places;
}

TEST(PeakFinder, APlateauCostsOneEntryAndHidesNothingBesideIt) {
  const BankPlan bank{.length = 256, .cells = 256, .boxcars = {{1, 20, 2}}, .row_peaks = 4};
  std::vector<double> row(256, 1);
  for (int cell = 40; cell < 160; ++cell) row[cell] = 900 - 7 * std::abs(cell - 100) + 20 * (cell % 2 == 0);
  for (int cell = 40; cell < 56; ++cell) row[cell] = row[199 - cell] = 20 * (cell - 39);
  row[0] = 30;
  row[255] = 25;
  row[200] = 21;
  EXPECT_THAT(peaks_of(bank, row), ElementsAre(Pair(100, 1), Pair(0, 1), Pair(200, 1)));
}

TEST(PeakFinder, AFullRowKeepsItsBestAndCountsTheRest) {
  const BankPlan bank{.length = 256, .cells = 256, .boxcars = {{1, 20, 2}}, .row_peaks = 2};
  std::vector<double> row(256, 1);
  for (int i = 1; i <= 5; ++i) row[40 * i] = 30 + i;
  EXPECT_THAT(peaks_of(bank, row, 3), ElementsAre(Pair(200, 1), Pair(160, 1)));
}

TEST(PeakFinder, EachPulseComesOutOnceAtItsOwnWidth) {
  const BankPlan bank{
      .circular = false, .cells = 256, .boxcars = {{1, 20, 2}, {2, 23, 2}, {4, 28, 2}, {8, 37, 2}}, .row_peaks = 8};
  std::vector<double> row(256, 1);
  row[31] = 90;
  std::fill_n(row.begin() + 102, 4, 15);
  EXPECT_THAT(peaks_of(bank, row), ElementsAre(Pair(31, 1), Pair(102, 4)));
}

}  // namespace
}  // namespace dechirp::test
