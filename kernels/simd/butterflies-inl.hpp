// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_BUTTERFLIES) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_BUTTERFLIES
#undef DECHIRP_SIMD_BUTTERFLIES
#else
#define DECHIRP_SIMD_BUTTERFLIES
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>

/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define DECHIRP_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr std::size_t kComplexFloats = 2 * kLanes;

struct Complex {
  Vector re;
  Vector im;
};

HWY_INLINE Complex load_split(const float* from) { return {hn::Load(kFloats, from), hn::Load(kFloats, from + kLanes)}; }

HWY_INLINE void store_split(Complex value, float* to) {
  hn::Store(value.re, kFloats, to);
  hn::Store(value.im, kFloats, to + kLanes);
}

HWY_INLINE Complex times(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)), hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}

HWY_INLINE Vector power(Complex value) { return hn::MulAdd(value.re, value.re, hn::Mul(value.im, value.im)); }

/// (a, b) becomes (a + w b, a - w b), where w is `twiddle`, times -i if `quarter`. Taking the difference as
/// 2 a - sum makes it six fused multiply-adds in all.
HWY_INLINE void butterfly(Complex& a, Complex& b, Complex twiddle, bool quarter) {
  const Vector two = hn::Set(kFloats, 2);
  const auto [re, im] = twiddle;
  const Complex sum = quarter ? Complex{hn::MulAdd(b.re, im, hn::MulAdd(b.im, re, a.re)),
                                        hn::NegMulAdd(b.re, re, hn::MulAdd(b.im, im, a.im))}
                              : Complex{hn::MulAdd(b.re, re, hn::NegMulAdd(b.im, im, a.re)),
                                        hn::MulAdd(b.re, im, hn::MulAdd(b.im, re, a.im))};
  b = {hn::MulSub(two, a.re, sum.re), hn::MulSub(two, a.im, sum.im)};
  a = sum;
}

/// The same with a twiddle of 1.
HWY_INLINE void butterfly(Complex& a, Complex& b, bool quarter) {
  const Complex left = a;
  const Complex right = b;
  a = quarter ? Complex{hn::Add(left.re, right.im), hn::Sub(left.im, right.re)}
              : Complex{hn::Add(left.re, right.re), hn::Add(left.im, right.im)};
  b = quarter ? Complex{hn::Sub(left.re, right.im), hn::Add(left.im, right.re)}
              : Complex{hn::Sub(left.re, right.re), hn::Sub(left.im, right.im)};
}

/// For transforms of single points: the twiddle of pair q among `size` points is exp(-2 pi i q / size).
struct UnitRoots {
  HWY_INLINE static void join(Complex& a, Complex& b, std::size_t size, std::size_t q, bool quarter) {
    constexpr std::array kCosines{1.F, 0.923879533F, 0.707106781F, 0.382683432F, 0.F};
    const std::size_t sixteenths = q * 16 / size;
    if (q == 0) return butterfly(a, b, quarter);
    butterfly(a, b, {hn::Set(kFloats, kCosines[sixteenths]), hn::Set(kFloats, -kCosines[4 - sixteenths])}, quarter);
  }
};

/// For joining transforms of n points at their bin f: the twiddle of pair q among `size` of them is
/// exp(-2 pi i (f / n + q) / size), and is entry size / 4 + q of the table. Only q < size / 4 is stored.
struct Twiddles {
  const float* table;

  HWY_INLINE void join(Complex& a, Complex& b, std::size_t size, std::size_t q, bool quarter) const {
    butterfly(a, b, load_split(table + (size / 4 + q) * kComplexFloats), quarter);
  }
};

/// Transforms source[kFirst] to source[kFirst + kSize - 1], which are in bit-reversed order, into the same places of
/// `values`. Each half is finished before the next is fetched, which keeps most of the work in registers.
template <std::size_t kSize, std::size_t kFirst = 0, class Source, class Roots>
HWY_INLINE void transform(const Source& source, const Roots& roots, Complex* values) {
  if constexpr (kSize == 1) {
    values[kFirst] = source[kFirst];
  } else {
    constexpr std::size_t kHalf = kSize / 2;
    constexpr std::size_t kQuarter = kSize / 4;
    transform<kHalf, kFirst>(source, roots, values);
    transform<kHalf, kFirst + kHalf>(source, roots, values);
    Complex* low = values + kFirst;
    if constexpr (kSize == 2) {
      roots.join(low[0], low[1], kSize, 0, false);
    } else {
      DECHIRP_UNROLL for (std::size_t q = 0; q < kQuarter; ++q) {
        roots.join(low[q], low[q + kHalf], kSize, q, false);
        roots.join(low[q + kQuarter], low[q + kQuarter + kHalf], kSize, q, true);
      }
    }
  }
}

/// Swaps lanes with rows in one part, real or imaginary, of kLanes values.
template <Vector Complex::*kPart>
HWY_INLINE void transpose([[maybe_unused]] Complex* rows) {
#if HWY_TARGET == HWY_AVX3
  DECHIRP_UNROLL for (std::size_t apart = 1; apart < kLanes; apart *= 2) {
    DECHIRP_UNROLL for (std::size_t row = 0; row < kLanes; ++row) {
      if ((row & apart) != 0) continue;
      const Vector first = rows[row].*kPart;
      const Vector second = rows[row + apart].*kPart;
      rows[row].*kPart = hn::ConcatEven(kFloats, second, first);
      rows[row + apart].*kPart = hn::ConcatOdd(kFloats, second, first);
    }
  }
#elif HWY_TARGET != HWY_SCALAR
  // Without a permutation of two whole vectors, shuffles within blocks of four lanes are the cheap ones.
  DECHIRP_UNROLL for (Complex* four = rows; four < rows + kLanes; four += 4) {
    const Vector low_even = hn::InterleaveLower(kFloats, four[0].*kPart, four[2].*kPart);
    const Vector low_odd = hn::InterleaveLower(kFloats, four[1].*kPart, four[3].*kPart);
    const Vector high_even = hn::InterleaveUpper(kFloats, four[0].*kPart, four[2].*kPart);
    const Vector high_odd = hn::InterleaveUpper(kFloats, four[1].*kPart, four[3].*kPart);
    four[0].*kPart = hn::InterleaveLower(kFloats, low_even, low_odd);
    four[1].*kPart = hn::InterleaveUpper(kFloats, low_even, low_odd);
    four[2].*kPart = hn::InterleaveLower(kFloats, high_even, high_odd);
    four[3].*kPart = hn::InterleaveUpper(kFloats, high_even, high_odd);
  }
  DECHIRP_UNROLL for (std::size_t row = 4; row < kLanes; ++row) {
    const Vector first = rows[row - 4].*kPart;
    const Vector second = rows[row].*kPart;
    rows[row - 4].*kPart = hn::ConcatLowerLower(kFloats, second, first);
    rows[row].*kPart = hn::ConcatUpperUpper(kFloats, second, first);
  }
#endif
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
