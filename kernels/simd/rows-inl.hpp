// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_ROWS
#undef DECHIRP_SIMD_ROWS
#else
#define DECHIRP_SIMD_ROWS
#endif

#include <algorithm>
#include <atomic>

#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"

// From a transform's last stage to its row.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

/// In place of a radix that is compiled in: the stage's own, which may be any number.
inline constexpr std::size_t kAnyRadix = 0;

/// An output is a polynomial in its twiddle, with the children as coefficients. Horner's rule takes radix^2 steps, but
/// needs no butterfly for each prime. Several outputs go at once, so that no step waits for the one before.
template <class Take>
HWY_INLINE void join_directly(const Stage& stage, std::size_t vector, const float* tile, Take take) {
  constexpr std::size_t kAtOnce = 5;
  const Children<Layout::interleaved> children{tile + stage.places[vector], stage.child_floats};
  for (std::size_t first = 0; first < stage.radix; first += kAtOnce) {
    Complex twiddles[kAtOnce];
    Complex sums[kAtOnce];
    DECHIRP_UNROLL for (std::size_t i = 0; i < kAtOnce; ++i) {
      const std::size_t output = std::min(first + i, stage.radix - 1);
      twiddles[i] = load_split(stage.twiddles + (vector * stage.radix + output) * kComplexFloats);
      sums[i] = children[stage.radix - 1];
    }
    for (std::size_t child = stage.radix - 1; child-- > 0;) {
      const Complex term = children[child];
      DECHIRP_UNROLL for (std::size_t i = 0; i < kAtOnce; ++i) sums[i] = times_plus(sums[i], twiddles[i], term);
    }
    DECHIRP_UNROLL for (std::size_t i = 0; i < kAtOnce; ++i) {
      if (first + i < stage.radix) take(first + i, power(sums[i]));
    }
  }
}

/// Calls `take(i, powers)` for each of the stage's outputs `vector + i * child_vectors`.
template <std::size_t kRadix, Layout kLayout, class Take>
HWY_INLINE void join_and_square(const Stage& stage, std::size_t vector, const float* tile, Take take) {
  if constexpr (kRadix == kAnyRadix) {
    join_directly(stage, vector, tile, take);
  } else {
    Complex values[kRadix];
    join<kRadix, kLayout>(stage, vector, tile, values);
    DECHIRP_UNROLL for (std::size_t i = 0; i < kRadix; ++i) take(i, power(values[i]));
  }
}

template <std::size_t kRadix, Layout kLayout>
HWY_NOINLINE float write_row(Stage stage, const float* tile, RowUse use, float* row) {
  Vector largest = hn::Zero(kFloats);
  // Backwards, because a child's padding falls on the first cells of the next.
  for (std::size_t vector = stage.child_vectors; vector-- > 0;) {
    join_and_square<kRadix, kLayout>(stage, vector, tile, [&](std::size_t i, Vector cells) HWY_ATTR {
      float* place = row + i * stage.child_points + vector * kLanes;
      if (use == RowUse::add) cells = hn::Add(cells, hn::LoadU(kFloats, place));
      hn::StoreU(cells, kFloats, place);
      largest = hn::Max(largest, cells);
    });
  }
  return largest_lane(largest);
}

template <std::size_t kRadix>
HWY_NOINLINE void write_values(Stage stage, const float* tile, Iq* outputs) {
  for (std::size_t vector = 0; vector < stage.child_vectors; ++vector) {
    Complex values[kRadix];
    join<kRadix>(stage, vector, tile, values);
    DECHIRP_UNROLL for (std::size_t i = 0; i < kRadix; ++i) {
      store_interleaved(values[i], outputs + i * stage.child_points + vector * kLanes);
    }
  }
}

template <Layout kLayout>
HWY_INLINE Vector input_power(const Stage& stage, std::size_t radix, std::size_t vector, const float* tile) {
  const Children<kLayout> inputs{tile + stage.places[vector], stage.child_floats};
  const Complex first = inputs[0];
  if (radix == 1) return power(first);
  Complex squares{hn::Mul(first.re, first.re), hn::Mul(first.im, first.im)};
  DECHIRP_UNROLL for (std::size_t i = 1; i < radix; ++i) {
    const auto [re, im] = inputs[i];
    squares = {hn::MulAdd(re, re, squares.re), hn::MulAdd(im, im, squares.im)};
  }
  return hn::Add(squares.re, squares.im);
}

/// By Parseval's theorem a butterfly's outputs have, between them, radix times the power of its inputs. Where even
/// that is under the threshold no output can reach it, and the butterfly is left out. In noise it nearly always is.
template <std::size_t kRadix, Layout kLayout>
HWY_NOINLINE bool may_reach(Stage stage, const float* tile, float threshold) {
  const std::size_t radix = kRadix == kAnyRadix ? stage.radix : kRadix;
  const Vector least_output = hn::Set(kFloats, threshold * kRoundingMargin);
  const Vector least_input = hn::Set(kFloats, threshold * kRoundingMargin / radix);
  std::size_t vector = 0;
  // With the smallest butterflies the comparison is much of the cost, so four share one.
  for (; (kRadix == 1 || kRadix == 2) && vector + 4 <= stage.child_vectors; vector += 4) {
    Vector largest = input_power<kLayout>(stage, radix, vector, tile);
    DECHIRP_UNROLL for (std::size_t i = 1; i < 4; ++i) largest =
        hn::Max(largest, input_power<kLayout>(stage, radix, vector + i, tile));
    if (!hn::AllTrue(kFloats, hn::Lt(largest, least_input))) break;
  }
  for (; vector < stage.child_vectors; ++vector) {
    if (hn::AllTrue(kFloats, hn::Lt(input_power<kLayout>(stage, radix, vector, tile), least_input))) continue;
    // Or the compiler would keep every input for the rare case, in more registers than there are.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    Vector largest = hn::Zero(kFloats);
    join_and_square<kRadix, kLayout>(
        stage, vector, tile, [&](std::size_t /*i*/, Vector cells) HWY_ATTR { largest = hn::Max(largest, cells); });
    if (!hn::AllTrue(kFloats, hn::Lt(largest, least_output))) return true;
  }
  return false;
}

template <std::size_t kRadix, Layout kLayout>
inline constexpr RowKernels kRowKernels{write_row<kRadix, kLayout>, may_reach<kRadix, kLayout>};
template <std::size_t kRadix>
inline constexpr RowKernels kRowKernels<kRadix, Layout::split>{write_row<kRadix, Layout::split>,
                                                               may_reach<kRadix, Layout::split>, write_values<kRadix>};

inline RowKernels row_kernels(std::size_t radix, Layout layout) {
  if (radix == 1) return kRowKernels<1, Layout::interleaved>;
  if (layout == Layout::interleaved) return kRowKernels<kAnyRadix, Layout::interleaved>;
  constexpr std::array kByBits{kRowKernels<2, Layout::split>, kRowKernels<4, Layout::split>,
                               kRowKernels<8, Layout::split>, kRowKernels<kMaxRadix, Layout::split>};
  return kByBits[std::countr_zero(radix) - 1];
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
