// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_BUTTERFLIES) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_BUTTERFLIES
#undef DECHIRP_SIMD_BUTTERFLIES
#else
#define DECHIRP_SIMD_BUTTERFLIES
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstddef>

#include "kernels/simd/kernels.hpp"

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
/// Sixteen complex vectors need 32 registers.
inline constexpr std::size_t kMaxRadix = kLanes == 16 ? 16 : 8;

HWY_INLINE float largest_lane(Vector values) { return hn::GetLane(hn::MaxOfLanes(kFloats, values)); }
HWY_INLINE float sum_of_lanes(Vector values) { return hn::GetLane(hn::SumOfLanes(kFloats, values)); }

struct Complex {
  Vector re;
  Vector im;
};

HWY_INLINE Complex load_split(const float* from) { return {hn::Load(kFloats, from), hn::Load(kFloats, from + kLanes)}; }

HWY_INLINE void store_split(Complex value, float* to) {
  hn::Store(value.re, kFloats, to);
  hn::Store(value.im, kFloats, to + kLanes);
}

/// `from` and `to` may lie anywhere.
HWY_INLINE Complex load_interleaved(const Iq* from) {
  const Vector low = hn::LoadU(kFloats, reinterpret_cast<const float*>(from));
  const Vector high = hn::LoadU(kFloats, reinterpret_cast<const float*>(from) + kLanes);
#if HWY_TARGET == HWY_SCALAR
  return {low, high};
#else
  return {hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low)};
#endif
}

HWY_INLINE void store_interleaved(Complex value, Iq* to) {
  hn::StoreInterleaved2(value.re, value.im, kFloats, reinterpret_cast<float*>(to));
}

HWY_INLINE Complex times(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)), hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}

HWY_INLINE Complex times_plus(Complex a, Complex b, Complex c) {
  return {hn::MulAdd(a.re, b.re, hn::NegMulAdd(a.im, b.im, c.re)),
          hn::MulAdd(a.re, b.im, hn::MulAdd(a.im, b.re, c.im))};
}

HWY_INLINE Vector power(Complex value) { return hn::MulAdd(value.re, value.re, hn::Mul(value.im, value.im)); }

/// (a, b) becomes (a + w b, a - w b), where w is `twiddle`, times -i if `quarter`. Taking the difference as
/// 2 a - sum makes it six fused multiply-adds in all.
HWY_INLINE void butterfly(Complex& a, Complex& b, Complex twiddle, bool quarter) {
  const Vector two = hn::Set(kFloats, 2);
  const Complex sum = quarter ? Complex{hn::MulAdd(b.re, twiddle.im, hn::MulAdd(b.im, twiddle.re, a.re)),
                                        hn::NegMulAdd(b.re, twiddle.re, hn::MulAdd(b.im, twiddle.im, a.im))}
                              : times_plus(b, twiddle, a);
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

/// One butterfly of those that join the halves of the `size` values from `first` on. It is number q of them, or
/// number q + size / 4 if `quarter`, whose twiddle is the same but for a factor of -i.
struct Pair {
  std::size_t first;
  std::size_t size;
  std::size_t q;
  bool quarter;
};

/// Joins single points, so the twiddle is exp(-2 pi i q / size).
struct UnitRoots {
  HWY_INLINE static void join(Complex& a, Complex& b, Pair pair) {
    constexpr std::array kCosines{1.F, 0.923879533F, 0.707106781F, 0.382683432F, 0.F};
    if (pair.q == 0) return butterfly(a, b, pair.quarter);
    const std::size_t sixteenths = pair.q * 16 / pair.size;
    const Complex root{hn::Set(kFloats, kCosines[sixteenths]), hn::Set(kFloats, -kCosines[4 - sixteenths])};
    butterfly(a, b, root, pair.quarter);
  }
};

/// Joins transforms of n points at their bin f, so the twiddle is exp(-2 pi i (f / n + q) / size).
struct StageTwiddles {
  /// [size / 4 + q]
  const float* table;

  HWY_INLINE void join(Complex& a, Complex& b, Pair pair) const {
    butterfly(a, b, load_split(table + (pair.size / 4 + pair.q) * kComplexFloats), pair.quarter);
  }
};

/// One round of a transposition: trades the choice between `a` and `b` for one bit of the lane's number. The rounds
/// of size 2, 4, 8 and 16 take out the bits 1, 0, 2 and 3, and leave the new bits in their natural order; but with 16
/// lanes the third new bit is the top one until the last round. These are the shuffles that spare both their inputs.
HWY_INLINE void exchange([[maybe_unused]] Vector& a, [[maybe_unused]] Vector& b, [[maybe_unused]] std::size_t size) {
#if HWY_TARGET != HWY_SCALAR
  const Vector first = a;
  const Vector second = b;
  if (size == 2) {
    a = hn::InterleaveLower(kFloats, first, second);
    b = hn::InterleaveUpper(kFloats, first, second);
  } else if (size == 4) {
    const hn::Repartition<std::uint64_t, Floats> pairs;
    a = hn::BitCast(kFloats, hn::InterleaveLower(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second)));
    b = hn::BitCast(kFloats, hn::InterleaveUpper(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second)));
  } else {
#if HWY_TARGET == HWY_AVX3
    // The even and the odd blocks of four lanes, for which Highway has no operation.
    a.raw = _mm512_shuffle_f32x4(first.raw, second.raw, _MM_SHUFFLE(2, 0, 2, 0));
    b.raw = _mm512_shuffle_f32x4(first.raw, second.raw, _MM_SHUFFLE(3, 1, 3, 1));
#else
    a = hn::ConcatLowerLower(kFloats, second, first);
    b = hn::ConcatUpperUpper(kFloats, second, first);
#endif
  }
#endif
}

/// Joins transforms that lie across the lanes, by transposing as it goes. Shuffles have one port to themselves, so a
/// transposition done all at once would leave the other idle.
struct LeafTwiddles {
  /// [log2(size) - 1][first / 2 + q]
  const float* table;

  HWY_INLINE void join(Complex& a, Complex& b, Pair pair) const {
    exchange(a.re, b.re, pair.size);
    exchange(a.im, b.im, pair.size);
    const std::size_t entry = (std::countr_zero(pair.size) - 1) * (kLanes / 2) + pair.first / 2 + pair.q;
    butterfly(a, b, load_split(table + entry * kComplexFloats), pair.quarter);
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
      roots.join(low[0], low[1], {kFirst, kSize, 0, false});
    } else {
      DECHIRP_UNROLL for (std::size_t q = 0; q < kQuarter; ++q) {
        roots.join(low[q], low[q + kHalf], {kFirst, kSize, q, false});
        roots.join(low[q + kQuarter], low[q + kQuarter + kHalf], {kFirst, kSize, q, true});
      }
    }
  }
}

/// The same vector of each of a stage's children.
template <Layout kLayout>
struct Children {
  const float* first;
  std::size_t floats_apart;

  HWY_INLINE Complex operator[](std::size_t child) const {
    if constexpr (kLayout == Layout::split) return load_split(first + child * floats_apart);
    Complex value;
    hn::LoadInterleaved2(kFloats, first + child * floats_apart, value.re, value.im);
    return value;
  }
};

/// Makes the stage's outputs `vector + i * child_vectors`.
template <std::size_t kRadix, Layout kLayout = Layout::split>
HWY_INLINE void join(const Stage& stage, std::size_t vector, const float* tile, Complex* values) {
  transform<kRadix>(Children<kLayout>{tile + stage.places[vector], stage.child_floats},
                    StageTwiddles{stage.twiddles + vector * kRadix * kLanes}, values);
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
