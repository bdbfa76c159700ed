// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_FACTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_FACTORS
#undef DECHIRP_SIMD_FACTORS
#else
#define DECHIRP_SIMD_FACTORS
#endif

#include <algorithm>
#include <array>

#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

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
inline void unwind(Phase phase, Layout layout, std::span<const double> coordinates, float* factor) {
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
      if (layout == Layout::split) {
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

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
