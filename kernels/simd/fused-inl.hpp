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

/// What is done with the operands' `factor` and `product`. With `half`, there are half as many points to multiply.
enum class Product : std::uint8_t { none, used, kept, half };

HWY_INLINE std::size_t product_of(const FusedShape& shape, const Operands& operands) {
  if (shape.half_empty) return static_cast<std::size_t>(Product::half);
  return static_cast<std::size_t>(operands.factor == nullptr    ? Product::none
                                  : operands.product == nullptr ? Product::used
                                                                : Product::kept);
}

template <Product kProduct>
struct Products {
  static constexpr std::size_t kVectorsApart = kProduct == Product::half ? 2 : 1;
  Operands operands;

  HWY_INLINE Complex operator[](std::size_t vector) const {
    const std::size_t at = vector / kVectorsApart * kComplexFloats;
    if constexpr (kProduct == Product::none) return load_split(operands.signal + at);
    const Complex product = times(load_split(operands.signal + at), load_split(operands.factor + at));
    if constexpr (kProduct == Product::kept) store_split(product, operands.product + at);
    return product;
  }

  /// A butterfly with a zero only copies its other input.
  HWY_INLINE static void join(Complex& a, Complex& b, Pair pair) {
    if (kProduct != Product::half || pair.size > 2) return UnitRoots::join(a, b, pair);
    b = a;
  }
};

HWY_INLINE void prefetch_split(const float* values) {
  constexpr std::size_t kLineFloats = 16;
  for (std::size_t i = 0; i < kComplexFloats; i += kLineFloats) __builtin_prefetch(values + i);
}

/// A leaf's second half reads no operands, so that is when its place in the tile and the next leaf's are fetched.
template <Product kProduct>
struct Prefetching {
  const Complex* values;
  Operands next;
  const float* tile;

  HWY_INLINE Complex operator[](std::size_t vector) const {
    if (constexpr std::size_t kApart = Products<kProduct>::kVectorsApart; vector % kApart == 0) {
      prefetch_split(next.signal + vector / kApart * kComplexFloats);
      if constexpr (kProduct != Product::none) prefetch_split(next.factor + vector / kApart * kComplexFloats);
    }
    prefetch_split(tile + vector * kComplexFloats);
    return values[vector];
  }
};

/// Multiplies and transforms kLanes^2 points for each child of `stage`. The transposition in its second half is the
/// only one: from there on a vector holds neighbouring bins, and so the row comes out in natural order.
template <Product kProduct>
HWY_NOINLINE void transform_leaves(const float* twiddles, Stage stage, Operands& operands, float* tile) {
  constexpr std::size_t kTaken = kLeafFloats / Products<kProduct>::kVectorsApart;
  Operands next = operands;
  for (std::size_t leaf = 0; leaf < stage.radix; ++leaf, tile += stage.child_floats) {
    Complex values[kLanes];
    const Products<kProduct> products{next};
    transform<kLanes>(products, products, values);
    next.signal += kTaken;
    if constexpr (kProduct != Product::none) next.factor += kTaken;
    if constexpr (kProduct == Product::kept) next.product += kTaken;
    transform<kLanes>(Prefetching<kProduct>{values, next, tile}, LeafTwiddles{twiddles}, values);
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

/// The vectors of points that start at each of kLanes places.
struct Stretches {
  const Iq* values;
  const std::uint32_t* places;
  std::uint32_t back;

  HWY_INLINE Complex operator[](std::size_t lane) const { return load_interleaved(values + (places[lane] - back)); }
};

constexpr std::size_t reverse_bits(std::size_t value, std::size_t count) {
  std::size_t reversed = 0;
  for (std::size_t bit = 1; bit < count; bit *= 2, value /= 2) reversed = 2 * reversed + value % 2;
  return reversed;
}

/// Which part each vector of a transposition belongs to.
constexpr std::array<std::size_t, kLanes> parts_of_vectors(bool backwards) {
  std::array<std::size_t, kLanes> parts{};
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    parts[swap_low_bits(lane)] = reverse_bits(backwards ? kLanes - 1 - lane : lane, kLanes);
  }
  return parts;
}

/// Cut `split` into kLanes parts. In bit-reversed order, the same point of every part comes from one stretch of
/// kLanes values. So kLanes stretches, transposed, are one vector of each part.
template <bool kBackwards>
HWY_NOINLINE void transpose_stretches(const Iq* values, std::span<const std::uint32_t> order, float* split) {
  constexpr std::array kParts = parts_of_vectors(kBackwards);
  const std::size_t part_points = order.size() / kLanes;
  const std::size_t part_leaves = part_points / (kLanes * kLanes);
  // Leaves are taken in the order of their values, each of whose pages then serves several in a row.
  for (std::size_t turn = 0; turn < part_leaves; ++turn) {
    const std::size_t leaf = reverse_bits(turn, part_leaves) * kLanes * kLanes;
    for (std::size_t point = leaf; point < leaf + kLanes * kLanes; point += kLanes) {
      if (kBackwards && point == 0) {  // This one's first stretch wraps around.
        for (std::size_t at = 0; at < order.size(); at += part_points)
          gather_split(values, order.subspan(at, kLanes), split + 2 * at);
        continue;
      }
      Complex vectors[kLanes];
      transform<kLanes>(Stretches{values, &order[point], kBackwards ? kLanes - 1 : 0}, Transposing{}, vectors);
      DECHIRP_UNROLL for (std::size_t i = 0; i < kLanes; ++i) {
        store_split(vectors[i], split + 2 * (kParts[i] * part_points + point));
      }
    }
  }
}

inline void transpose_split(const Iq* values, std::span<const std::uint32_t> order, Direction direction, float* split) {
  (direction == Direction::inverse ? transpose_stretches<true> : transpose_stretches<false>)(values, order, split);
}

/// For a frame of one leaf, whose second half is better left to a last stage, where it can mostly be left out.
template <Product kProduct>
HWY_NOINLINE void transform_half_leaf(std::size_t child_floats, const Operands& operands, float* tile) {
  Complex values[kLanes];
  const Products<kProduct> products{operands};
  transform<kLanes>(products, products, values);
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
    constexpr std::array kLeaves{transform_leaves<Product::none>, transform_leaves<Product::used>,
                                 transform_leaves<Product::kept>, transform_leaves<Product::half>};
    return kLeaves[product_of(shape, operands)](shape.leaf_twiddles, stage, operands, tile);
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
  constexpr std::array kHalfLeaves{transform_half_leaf<Product::none>, transform_half_leaf<Product::used>,
                                   transform_half_leaf<Product::kept>, transform_half_leaf<Product::half>};
  kHalfLeaves[product_of(shape, operands)](first.child_floats, operands, tile);
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
