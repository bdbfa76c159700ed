// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_FUSED) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_FUSED
#undef DECHIRP_SIMD_FUSED
#else
#define DECHIRP_SIMD_FUSED
#endif

#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

inline constexpr std::size_t kLeafFloats = kLanes * kComplexFloats;

inline void gather_split(const Iq* values, std::span<const std::uint32_t> order, float* split) {
  const hn::RebindToSigned<Floats> integers;
  const auto* parts = reinterpret_cast<const float*>(values);
  for (std::size_t i = 0; i < order.size(); i += kLanes) {
    const auto real = hn::ShiftLeft<1>(hn::LoadU(integers, reinterpret_cast<const std::int32_t*>(&order[i])));
    store_split({hn::GatherIndex(kFloats, parts, real), hn::GatherIndex(kFloats, parts + 1, real)}, split + 2 * i);
  }
}

template <bool kKeep>
struct Products {
  Operands operands;

  HWY_INLINE Complex operator[](std::size_t vector) const {
    const std::size_t at = vector * kComplexFloats;
    const Complex product = times(load_split(operands.signal + at), load_split(operands.factor + at));
    if constexpr (kKeep) store_split(product, operands.product + at);
    return product;
  }
};

HWY_INLINE void prefetch_split(const float* values) {
  constexpr std::size_t kLineFloats = 16;
  for (std::size_t i = 0; i < kComplexFloats; i += kLineFloats) __builtin_prefetch(values + i);
}

/// A leaf's second half reads no operands, so that is when its place in the tile and the next leaf's are fetched.
struct Prefetching {
  const Complex* values;
  Operands next;
  const float* tile;

  HWY_INLINE Complex operator[](std::size_t vector) const {
    prefetch_split(next.signal + vector * kComplexFloats);
    prefetch_split(next.factor + vector * kComplexFloats);
    prefetch_split(tile + vector * kComplexFloats);
    return values[vector];
  }
};

/// Multiplies and transforms kLanes^2 points for each child of `stage`. The transposition in its second half is the
/// only one: from there on a vector holds neighbouring bins, and so the row comes out in natural order.
template <bool kKeep>
HWY_NOINLINE void transform_leaves(const float* twiddles, Stage stage, Operands& operands, float* tile) {
  Operands next = operands;
  for (std::size_t leaf = 0; leaf < stage.radix; ++leaf, tile += stage.child_floats) {
    Complex values[kLanes];
    transform<kLanes>(Products<kKeep>{next}, UnitRoots{}, values);
    next = {next.signal + kLeafFloats, next.factor + kLeafFloats, kKeep ? next.product + kLeafFloats : nullptr};
    transform<kLanes>(Prefetching{values, next, tile}, LeafTwiddles{twiddles}, values);
    DECHIRP_UNROLL for (std::size_t i = 0; i < kLanes; ++i) store_split(values[i], tile + i * kComplexFloats);
  }
  operands = next;
}

struct Transposing {
  HWY_INLINE static void join(Complex& a, Complex& b, Pair pair) {
    exchange(a.re, b.re, pair.size);
    exchange(a.im, b.im, pair.size);
  }
};

/// For a frame of one leaf, whose second half is better left to a last stage, where it can mostly be left out.
template <bool kKeep>
HWY_NOINLINE void transform_half_leaf(std::size_t child_floats, const Operands& operands, float* tile) {
  Complex values[kLanes];
  transform<kLanes>(Products<kKeep>{operands}, UnitRoots{}, values);
  transform<kLanes>(values, Transposing{}, values);
  DECHIRP_UNROLL for (std::size_t i = 0; i < kLanes; ++i) store_split(values[i], tile + i * child_floats);
}

template <std::size_t kRadix>
HWY_NOINLINE void join_in_place(Stage stage, float* tile) {
  for (std::size_t vector = 0; vector < stage.child_vectors; ++vector) {
    Complex values[kRadix];
    join<kRadix>(stage, vector, tile, values);
    float* first = tile + stage.places[vector];
    DECHIRP_UNROLL for (std::size_t i = 0; i < kRadix; ++i) store_split(values[i], first + i * stage.child_floats);
  }
}

/// Finishes the children of stage `level`. Depth first, so that every stage but the last few works within a cache
/// whatever the length.
inline void transform_children(const FusedShape& shape, std::size_t level, Operands& operands, float* tile) {
  const Stage& stage = shape.stages[level];
  if (level == 0) {
    const auto leaves = operands.product != nullptr ? transform_leaves<true> : transform_leaves<false>;
    return leaves(shape.leaf_twiddles, stage, operands, tile);
  }
  const Stage& below = shape.stages[level - 1];
  // Of several stages, none has a radix under 4.
  constexpr std::array kByRadix{join_in_place<4>, join_in_place<8>, join_in_place<kMaxRadix>};
  const auto finish = kByRadix[below.radix / 8];
  for (std::size_t child = 0; child < stage.radix; ++child, tile += stage.child_floats) {
    transform_children(shape, level - 1, operands, tile);
    finish(below, tile);
  }
}

inline void fused_transform(const FusedShape& shape, Operands& operands, float* tile) {
  const Stage& first = shape.stages.front();
  if (first.child_points == kLanes * kLanes) return transform_children(shape, shape.stages.size() - 1, operands, tile);
  const auto half_leaf = operands.product != nullptr ? transform_half_leaf<true> : transform_half_leaf<false>;
  half_leaf(first.child_floats, operands, tile);
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
