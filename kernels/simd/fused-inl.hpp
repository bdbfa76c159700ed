// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_FUSED) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_FUSED
#undef DECHIRP_SIMD_FUSED
#else
#define DECHIRP_SIMD_FUSED
#endif

#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"
#include "kernels/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

inline constexpr std::size_t kMaxRadix = kLanes == 16 ? 16 : 8;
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

struct Children {
  const float* first;
  std::size_t floats_apart;

  HWY_INLINE Complex operator[](std::size_t child) const { return load_split(first + child * floats_apart); }
};

/// Multiplies and transforms kLanes^2 points for each child of `stage`. The transposition in the middle is the only
/// one: from there on a vector holds neighbouring bins, and so the row comes out in natural order.
template <bool kKeep>
HWY_NOINLINE void transform_leaves(const float* twiddles, const FusedStage& stage, Operands& operands, float* tile) {
  for (std::size_t leaf = 0; leaf < stage.radix; ++leaf, tile += stage.child_floats) {
    Complex values[kLanes];
    transform<kLanes>(Products<kKeep>{operands}, UnitRoots{}, values);
    transpose<&Complex::re>(values);
    transpose<&Complex::im>(values);
    transform<kLanes>(values, Twiddles{twiddles}, values);
    DECHIRP_UNROLL for (std::size_t i = 0; i < kLanes; ++i) store_split(values[i], tile + i * kComplexFloats);
    operands.signal += kLeafFloats;
    operands.factor += kLeafFloats;
    if constexpr (kKeep) operands.product += kLeafFloats;
  }
}

template <std::size_t kRadix>
HWY_NOINLINE void join_in_place(FusedStage stage, const std::uint32_t* places, float* tile) {
  for (std::size_t vector = 0; vector < stage.child_vectors; ++vector) {
    float* first = tile + places[vector];
    Complex values[kRadix];
    transform<kRadix>(Children{first, stage.child_floats}, Twiddles{stage.twiddles + vector * kRadix * kLanes}, values);
    DECHIRP_UNROLL for (std::size_t i = 0; i < kRadix; ++i) store_split(values[i], first + i * stage.child_floats);
  }
}

template <std::size_t kRadix, RowUse kUse>
HWY_NOINLINE float join_and_square(FusedStage stage, const std::uint32_t* places, const float* tile, float* row) {
  Vector largest = hn::Zero(kFloats);
  for (std::size_t vector = 0; vector < stage.child_vectors; ++vector) {
    Complex values[kRadix];
    transform<kRadix>(Children{tile + places[vector], stage.child_floats},
                      Twiddles{stage.twiddles + vector * kRadix * kLanes}, values);
    // Only one maximum in each round waits for the round before.
    Vector round = use_cells<kUse>(power(values[0]), row + vector * kLanes);
    DECHIRP_UNROLL for (std::size_t i = 1; i < kRadix; ++i) {
      round = hn::Max(round, use_cells<kUse>(power(values[i]), row + (vector + i * stage.child_vectors) * kLanes));
    }
    largest = hn::Max(largest, round);
  }
  return largest_lane(largest);
}

/// Finishes the children of stage `level`. Depth first, so that every stage but the last few works within a cache
/// whatever the length.
inline void transform_children(const FusedShape& shape, std::size_t level, Operands& operands, float* tile) {
  const FusedStage& stage = shape.stages[level];
  if (level == 0) {
    const auto leaves = operands.product != nullptr ? transform_leaves<true> : transform_leaves<false>;
    return leaves(shape.leaf_twiddles, stage, operands, tile);
  }
  const FusedStage& below = shape.stages[level - 1];
  const auto join = below.radix == 4   ? join_in_place<4>
                    : below.radix == 8 ? join_in_place<8>
                                       : join_in_place<kMaxRadix>;
  for (std::size_t child = 0; child < stage.radix; ++child, tile += stage.child_floats) {
    transform_children(shape, level - 1, operands, tile);
    join(below, shape.places, tile);
  }
}

inline void fused_transform(const FusedShape& shape, Operands operands, float* tile) {
  transform_children(shape, shape.stages.size() - 1, operands, tile);
}

template <std::size_t kRadix = kMaxRadix>
float fused_powers(const FusedShape& shape, const float* tile, RowUse use, float* row) {
  const FusedStage& stage = shape.stages.back();
  if constexpr (kRadix > 1) {
    if (stage.radix < kRadix) return fused_powers<kRadix / 2>(shape, tile, use, row);
  }
  if (use == RowUse::skip) return join_and_square<kRadix, RowUse::skip>(stage, shape.places, tile, row);
  if (use == RowUse::store) return join_and_square<kRadix, RowUse::store>(stage, shape.places, tile, row);
  return join_and_square<kRadix, RowUse::add>(stage, shape.places, tile, row);
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
