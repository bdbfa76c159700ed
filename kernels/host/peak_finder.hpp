#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

// The peak rule. Each boxcar slides along a row in steps of max(1, width / 2) cells. One position of it is a window:
//
//    reference cells    guard    window     guard    reference cells
//   |---- 8 steps ----|2 steps|-- width --|2 steps|---- 8 steps ----|
//
// A window is above threshold when its sum reaches its boxcar's threshold. It is then a summit if:
//   - its sum is above that of the window before, and no less than that of the window after; and
//   - no window of half the width inside it, or of twice the width around it, is above threshold with a higher score.
//
// A summit is sharp if it also passes a smallest-of CFAR test. With `reference` the mean of the reference cells on its
// quieter side, that is sum * quiet_reference >= threshold * reference. In a row that does not wrap, a side that does
// not fit takes the other's mean, or 0.
//
// A row's peaks are its sharp summits and its best summit, sharp or not; it keeps the `row_peaks` with the best scores.
// A strong signal is a broad plateau at every wrong trial. That costs one or two entries of the list, and leaves the
// rest for the weaker signals that this trial does focus.
//
// A brief chirp is one broad lobe, and interference is many lobes side by side. So a peak's background is measured at
// its own scale: from kBackgroundCells cells to either side, half as far apart as its lobe takes to fall by half.
namespace dechirp {

inline constexpr std::uint32_t kGuardSteps = 2;
inline constexpr std::uint32_t kReferenceSteps = 8;
inline constexpr std::int64_t kBackgroundCells = 32;
inline constexpr std::int64_t kBackgroundGuard = 3;

/// Close to -ln Q(powers, sum), the significance of a sum of that many noise powers, and cheap enough for a device.
template <class Real>
Real window_score(Real sum, Real powers) {
  const Real excess = std::max<Real>(sum - powers, 0);
  return excess - powers * std::log1p(excess / powers) + std::log1p(Real{2.5066283} * excess / std::sqrt(powers));
}

/// One for each thread. The plan must outlive it.
template <class Real>
class PeakFinder {
 public:
  /// Returns a window from `first` on, and may pass over any that is below threshold, is no local maximum, or is
  /// neither sharp nor above `bar`. `steps` are the sums of the row's runs of one step.
  using Sieve = std::int64_t (*)(std::span<const Real> steps, const Boxcar& boxcar, std::int64_t first, Real bar);

  /// A sieve changes nothing but the speed.
  PeakFinder(const BankPlan& bank, std::uint32_t channels, Sieve sieve = nullptr);

  /// Replaces the bank's boxcars by others of the same widths, which must last while they are in use.
  void use_boxcars(std::span<const Boxcar> boxcars) { boxcars_ = boxcars; }

  /// Appends the peaks of a row of `bank.cells`, and returns how many more did not fit.
  std::uint32_t find(std::span<const Real> row, std::uint32_t span, std::uint32_t trial, std::vector<Peak>& peaks);

 private:
  struct Summit {
    std::uint32_t boxcar = 0;
    std::int64_t window = 0;
    Real score = 0;
    Real reference_before = 0;
    Real reference_after = 0;
  };

  void sum_blocks();
  [[nodiscard]] std::span<const Real> steps(std::uint32_t boxcar) const;
  [[nodiscard]] Real sum(std::uint32_t boxcar, std::int64_t window) const;
  [[nodiscard]] Real score_of(std::uint32_t boxcar, std::int64_t window) const;
  [[nodiscard]] bool is_outscored(const Summit& summit) const;
  void measure_references(Summit& summit) const;
  [[nodiscard]] Real background(std::int64_t cell) const;
  [[nodiscard]] Peak describe(const Summit& summit) const;

  const BankPlan& bank_;
  std::span<const Boxcar> boxcars_;
  Real powers_per_cell_;
  Sieve sieve_;
  std::span<const Real> row_;
  /// blocks_[i] holds the sums of aligned runs of 2 << i cells.
  std::vector<std::vector<Real>> blocks_;
  std::vector<Summit> kept_;
};

}  // namespace dechirp
