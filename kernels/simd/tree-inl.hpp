// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_TREE) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_TREE
#undef DECHIRP_SIMD_TREE
#else
#define DECHIRP_SIMD_TREE
#endif

#include <array>

#include "kernels/host/tree_search.hpp"
#include "kernels/simd/butterflies-inl.hpp"

// The inner loops of kernels/host/tree_search.hpp.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

template <std::size_t kVectors>
HWY_INLINE void add_vectors(std::span<const float* const> rows, std::size_t cell, float* sums) {
  std::array<Vector, kVectors> run;
  DECHIRP_UNROLL for (std::size_t v = 0; v < kVectors; ++v) run[v] = hn::LoadU(kFloats, rows[0] + cell + v * kLanes);
  for (const float* row : rows.subspan(1)) {
    DECHIRP_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      run[v] = hn::Add(run[v], hn::LoadU(kFloats, row + cell + v * kLanes));
    }
  }
  DECHIRP_UNROLL for (std::size_t v = 0; v < kVectors; ++v) hn::StoreU(run[v], kFloats, sums + cell + v * kLanes);
}

inline void add_rows(std::span<const float* const> rows, std::size_t cells, float* sums) {
  constexpr std::size_t kLongRun = 8;
  constexpr std::size_t kShortRun = 2;
  std::size_t cell = 0;
  for (; cell + kLongRun * kLanes <= cells; cell += kLongRun * kLanes) add_vectors<kLongRun>(rows, cell, sums);
  for (; cell < cells; cell += kShortRun * kLanes) add_vectors<kShortRun>(rows, cell, sums);
}

inline BoxcarSums largest_boxcars(const float* row, std::size_t cells) {
  std::array<Vector, kLineWidths.size()> largest;
  DECHIRP_UNROLL for (Vector& one : largest) one = hn::Zero(kFloats);
  for (const float* cell = row; cell < row + cells; cell += kLanes) {
    Vector sum = hn::Zero(kFloats);
    DECHIRP_UNROLL for (std::size_t b = 0; b < largest.size(); ++b) {
      DECHIRP_UNROLL for (std::uint32_t back = b == 0 ? 0 : kLineWidths[b - 1]; back < kLineWidths[b]; ++back) {
        sum = hn::Add(sum, hn::LoadU(kFloats, cell - back));
      }
      largest[b] = hn::Max(largest[b], sum);
    }
  }
  BoxcarSums sums;
  DECHIRP_UNROLL for (std::size_t b = 0; b < sums.size(); ++b) sums[b] = largest_lane(largest[b]);
  return sums;
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
