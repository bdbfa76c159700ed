// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_LOOPS) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_LOOPS
#undef DECHIRP_SIMD_LOOPS
#else
#define DECHIRP_SIMD_LOOPS
#endif

#include <algorithm>
#include <array>

#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

HWY_INLINE float largest_lane(Vector values) { return hn::GetLane(hn::MaxOfLanes(kFloats, values)); }

/// Returns the cells as they now stand.
template <RowUse kUse>
HWY_INLINE Vector use_cells(Vector powers, [[maybe_unused]] float* cells) {
  if constexpr (kUse == RowUse::add) powers = hn::Add(powers, hn::Load(kFloats, cells));
  if constexpr (kUse != RowUse::skip) hn::Store(powers, kFloats, cells);
  return powers;
}

/// The sums of neighbouring lanes.
HWY_INLINE Vector add_pairs(Vector first, Vector second) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Add(first, second);
#else
  return hn::Add(hn::ConcatEven(kFloats, second, first), hn::ConcatOdd(kFloats, second, first));
#endif
}

template <std::size_t kTerms>
HWY_INLINE Vector polynomial(Vector x, const std::array<float, kTerms>& highest_first) {
  Vector sum = hn::Set(kFloats, highest_first[0]);
  DECHIRP_UNROLL for (std::size_t i = 1; i < kTerms; ++i) sum = hn::MulAdd(sum, x, hn::Set(kFloats, highest_first[i]));
  return sum;
}

/// exp(-2 pi i turns) within half a turn of 0, from least-squares fits at Chebyshev nodes. Good to 1e-6.
HWY_INLINE Complex unwind_fraction(Vector turns) {
  constexpr std::array kCosine{6.52865816F, -25.9675992F, 60.167631F, -85.4501395F, 64.9391175F, -19.7392045F, 1.F};
  constexpr std::array kMinusSine{12.2688599F, -41.2037436F, 76.5796879F, -81.5961388F, 41.3414194F, -6.28318279F};
  const Vector square = hn::Mul(turns, turns);
  return {polynomial(square, kCosine), hn::Mul(turns, polynomial(square, kMinusSine))};
}

/// Whole turns are taken off in double precision, as a phase may have millions of them.
template <bool kSplit>
void unwind(Phase phase, std::span<const double> coordinates, float* factor) {
  const hn::CappedTag<double, kLanes> doubles;
  const hn::Rebind<float, decltype(doubles)> narrowed;
  HWY_ALIGN std::array<float, 256> fractions;
  for (std::size_t first = 0; first < coordinates.size(); first += fractions.size()) {
    const std::size_t count = std::min(fractions.size(), coordinates.size() - first);
    for (std::size_t i = 0; i < count; i += hn::Lanes(doubles)) {
      const auto u = hn::Load(doubles, &coordinates[first + i]);
      const auto turns = hn::Mul(u, hn::MulAdd(u, hn::Set(doubles, phase.quadratic), hn::Set(doubles, phase.linear)));
      hn::Store(hn::DemoteTo(narrowed, hn::Sub(turns, hn::Round(turns))), narrowed, &fractions[i]);
    }
    for (std::size_t i = 0; i < count; i += kLanes, factor += kComplexFloats) {
      const Complex value = unwind_fraction(hn::Load(kFloats, &fractions[i]));
      if constexpr (kSplit) {
        store_split(value, factor);
      } else {
        hn::StoreInterleaved2(value.re, value.im, kFloats, factor);
      }
    }
  }
}

inline void multiply(Operands operands, std::size_t points) {
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t i = 0; i < 2 * points; i += 2) {
    store_split(times(load_split(operands.signal + i), load_split(operands.factor + i)), operands.product + i);
  }
#else
  const Vector real_sign = hn::OddEven(hn::Zero(kFloats), hn::SignBit(kFloats));
  for (std::size_t i = 0; i < 2 * points; i += kLanes) {
    const Vector signal = hn::Load(kFloats, operands.signal + i);
    const Vector factor = hn::Load(kFloats, operands.factor + i);
    const Vector times_i = hn::Xor(hn::Reverse2(kFloats, signal), real_sign);
    hn::Store(hn::MulAdd(signal, hn::DupEven(factor), hn::Mul(times_i, hn::DupOdd(factor))), kFloats,
              operands.product + i);
  }
#endif
}

template <RowUse kUse>
float square(const float* values, std::size_t points, float* row) {
  Vector largest = hn::Zero(kFloats);
  for (std::size_t i = 0; i < points; i += kLanes) {
    const Vector first = hn::Load(kFloats, values + 2 * i);
    const Vector second = hn::Load(kFloats, values + 2 * i + kLanes);
    largest = hn::Max(largest, use_cells<kUse>(add_pairs(hn::Mul(first, first), hn::Mul(second, second)), row + i));
  }
  return largest_lane(largest);
}

inline float powers(const float* values, std::size_t points, RowUse use, float* row) {
  if (use == RowUse::skip) return square<RowUse::skip>(values, points, row);
  if (use == RowUse::store) return square<RowUse::store>(values, points, row);
  return square<RowUse::add>(values, points, row);
}

/// Returns the largest sum of two neighbouring `parts`, and leaves the sums that start at even places in `sums`,
/// which may be `parts` itself.
inline float widen(std::span<const float> parts, float* sums) {
  Vector largest = hn::Zero(kFloats);
  std::size_t i = 0;
  for (; i + 2 * kLanes < parts.size(); i += 2 * kLanes) {
    const float* from = &parts[i];
    const Vector first = hn::Add(hn::LoadU(kFloats, from), hn::LoadU(kFloats, from + 1));
    const Vector second = hn::Add(hn::LoadU(kFloats, from + kLanes), hn::LoadU(kFloats, from + kLanes + 1));
    largest = hn::Max(largest, hn::Max(first, second));
#if HWY_TARGET == HWY_SCALAR
    hn::Store(first, kFloats, sums + i / 2);
#else
    hn::Store(hn::ConcatEven(kFloats, second, first), kFloats, sums + i / 2);
#endif
  }
  float most = largest_lane(largest);
  for (; i + 1 < parts.size(); ++i) {
    const float sum = parts[i] + parts[i + 1];
    most = std::max(most, sum);
    if (i % 2 == 0) sums[i / 2] = sum;
  }
  return most;
}

inline bool any_wide_window_lit(std::span<const float> row, std::span<const WidthRule> widths, float* sums) {
  std::span<const float> halves = row;
  std::uint32_t width = 1;
  for (const WidthRule& rule : widths) {
    if (rule.width == 1) continue;
    float largest = 0;
    for (; width < rule.width; width *= 2) {
      largest = widen(halves, sums);
      halves = {sums, halves.size() / 2};
    }
    if (largest >= rule.threshold) return true;
  }
  return false;
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
