#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace dechirp {

struct FastFold;

/// A fold's row starts again after its last bin, up to this length.
constexpr std::uint32_t fold_stride(std::uint32_t bins) { return (bins + 15) / 16 * 16 + 16; }

/// Each step of the fast folding algorithm adds up four rows, and the first of them is not turned.
struct FoldTerms {
  std::array<const float*, 4> rows{};
  /// Under the number of bins.
  std::array<std::uint32_t, 4> shifts{};
};

/// The inner loops, which the SIMD back end has its own versions of. All add in the same order.
struct PeriodLoops {
  void (*add_turned)(const FoldTerms& terms, std::uint32_t bins, float* sums) = nullptr;
  /// The largest of a row's boxcars, each times its gain.
  float (*best_boxcar)(const float* row, const FastFold& fold) = nullptr;
  /// sums[i] += powers[round(i * step / kMostHarmonics)], for a count that is a multiple of that. It may read 16 more.
  void (*add_stretched)(const float* powers, std::uint32_t step, std::size_t count, float* sums) = nullptr;
};
PeriodLoops plain_period_loops();

}  // namespace dechirp
