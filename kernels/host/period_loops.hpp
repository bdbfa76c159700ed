#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace dechirp {

/// The host folds in fixed point, which doubles the lanes and halves the memory. Sums saturate.
using FoldCell = std::int16_t;
inline constexpr std::uint32_t kFoldRun = 32;

/// A fold's row starts again after its last bin, up to this length.
constexpr std::uint32_t fold_stride(std::uint32_t bins) { return ((bins + kFoldRun - 1) / kFoldRun + 1) * kFoldRun; }

/// Each step of the fast folding algorithm adds up four rows, and the first of them is not turned.
struct FoldTerms {
  std::array<const FoldCell*, 4> rows;
  /// Under the number of bins.
  std::array<std::uint32_t, 4> shifts;
};

/// The inner loops, which the SIMD back end has its own versions of. All add in the same order.
struct PeriodLoops {
  /// Makes a row of `sums`, at the fold's stride, from each of the terms.
  void (*add_turned)(std::span<const FoldTerms> terms, std::uint32_t bins, FoldCell* sums) = nullptr;
  /// False only if none of a row's boxcars is over its bar. There is one for each of kFoldWidths.
  bool (*may_pass)(const FoldCell* row, std::uint32_t bins, const FoldCell* bars) = nullptr;
  /// sums[i] += powers[round(i * step / kMostHarmonics)], for a count that is a multiple of that. It may read 16 more.
  void (*add_stretched)(const float* powers, std::uint32_t step, std::size_t count, float* sums) = nullptr;
};
PeriodLoops plain_period_loops();

}  // namespace dechirp
