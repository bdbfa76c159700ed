#include "kernels/simd/period_loops.hpp"

// The same targets as in kernels.cpp.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/period_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/operations/period_bank.hpp"
#include "kernels/simd/butterflies-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<FoldCell, kFoldRun> kCells;
constexpr std::size_t kCellLanes = hn::MaxLanes(kCells);

void add_turned(std::span<const FoldTerms> all, std::uint32_t bins, FoldCell* HWY_RESTRICT sums) {
  const std::size_t stride = fold_stride(bins);
  const std::size_t step = kCellLanes < bins ? kCellLanes : kCellLanes % bins;
  const std::size_t wraps_from = bins - step;
  for (const FoldTerms& terms : all) {
    const std::array<const FoldCell*, 4> rows = terms.rows;
    std::array<std::size_t, 4> places{0, terms.shifts[1], terms.shifts[2], terms.shifts[3]};
    for (std::size_t j = 0; j < stride; j += kCellLanes) {
      const auto first = hn::SaturatedAdd(hn::LoadU(kCells, rows[0] + j), hn::LoadU(kCells, rows[1] + places[1]));
      const auto second =
          hn::SaturatedAdd(hn::LoadU(kCells, rows[2] + places[2]), hn::LoadU(kCells, rows[3] + places[3]));
      hn::Store(hn::SaturatedAdd(first, second), kCells, sums + j);
      // Before it reaches the end, the difference wraps to something larger.
      DECHIRP_UNROLL for (std::size_t t = 1; t < 4; ++t) places[t] = std::min(places[t] + step, places[t] - wraps_from);
    }
    sums += stride;
  }
}

bool may_pass(const FoldCell* row, std::uint32_t bins, const FoldCell* bars) {
  std::array<hn::Vec<decltype(kCells)>, kFoldWidths.size()> largest;
  DECHIRP_UNROLL for (auto& one : largest) one = hn::Zero(kCells);
  for (const FoldCell* bin = row; bin < row + bins; bin += kCellLanes) {
    auto sum = hn::Load(kCells, bin);
    DECHIRP_UNROLL for (std::size_t w = 0; w < largest.size(); ++w) {
      DECHIRP_UNROLL for (std::uint32_t i = w == 0 ? 1 : kFoldWidths[w - 1]; i < kFoldWidths[w]; ++i) {
        sum = hn::SaturatedAdd(sum, hn::LoadU(kCells, bin + i));
      }
      largest[w] = hn::Max(largest[w], sum);
    }
  }
  auto passes = hn::Gt(largest[0], hn::Set(kCells, bars[0]));
  DECHIRP_UNROLL for (std::size_t w = 1; w < largest.size(); ++w) {
    passes = hn::Or(passes, hn::Gt(largest[w], hn::Set(kCells, bars[w])));
  }
  return !hn::AllFalse(kCells, passes);
}

/// Which powers a vector of sums takes repeats every kMostHarmonics sums, and they all lie within one vector.
void add_stretched(const float* powers, std::uint32_t step, std::size_t count, float* sums) {
  const auto source = [step](std::size_t i) { return (i * step + kMostHarmonics / 2) / kMostHarmonics; };
  for (std::size_t first = 0; first < kMostHarmonics; first += kLanes) {
    std::array<std::int32_t, kLanes> lanes{};
    for (std::size_t i = 0; i < kLanes; ++i) lanes[i] = static_cast<std::int32_t>(source(first + i) - source(first));
    const auto order = hn::SetTableIndices(kFloats, lanes.data());
    const float* from = powers + source(first);
    for (float* to = sums + first; to < sums + count; to += kMostHarmonics, from += step)
      hn::Store(hn::Add(hn::Load(kFloats, to), hn::TableLookupLanes(hn::LoadU(kFloats, from), order)), kFloats, to);
  }
}

}  // namespace

const PeriodLoops kPeriodLoops{add_turned, may_pass, add_stretched};

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dechirp::simd {

PeriodLoops period_loops(std::string_view target) {
  const std::pair<std::int64_t, const PeriodLoops*> compiled[] = {{HWY_AVX3, HWY_CHOOSE_AVX3(kPeriodLoops)},
                                                                  {HWY_AVX2, HWY_CHOOSE_AVX2(kPeriodLoops)},
                                                                  {HWY_SSE4, HWY_CHOOSE_SSE4(kPeriodLoops)},
                                                                  {HWY_NEON, HWY_CHOOSE_NEON(kPeriodLoops)}};
  for (const auto& [bit, loops] : compiled) {
    if (loops != nullptr && target == hwy::TargetName(bit)) return *loops;
  }
  return *HWY_CHOOSE_FALLBACK(kPeriodLoops);
}

}  // namespace dechirp::simd
#endif
