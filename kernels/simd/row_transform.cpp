#include "kernels/simd/row_transform.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

namespace dechirp::simd {
namespace {

std::vector<std::uint32_t> natural_order(std::uint32_t length) {
  std::vector<std::uint32_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Bit-reversed, with each leaf's lanes x lanes points transposed.
std::vector<std::uint32_t> leaf_order(std::uint32_t length, std::size_t lanes) {
  std::vector<std::uint32_t> order(length);
  for (std::uint32_t i = 1; i < length; ++i) order[i] = order[i / 2] / 2 + i % 2 * (length / 2);
  for (std::size_t leaf = 0; leaf < length; leaf += lanes * lanes) {
    for (std::size_t row = 0; row < lanes; ++row) {
      for (std::size_t lane = 0; lane < row; ++lane) {
        std::swap(order[leaf + row * lanes + lane], order[leaf + lane * lanes + row]);
      }
    }
  }
  return order;
}

/// The fewest stages that join so many leaves, as even as they can be. The larger come last, so that the children
/// are as small as they can be.
std::vector<std::size_t> choose_radices(std::size_t leaves, std::size_t max_radix) {
  int bits = std::countr_zero(leaves);
  const int max_bits = std::countr_zero(max_radix);
  std::vector<std::size_t> radices;
  for (int stages = std::max(1, (bits + max_bits - 1) / max_bits); stages > 0; --stages) {
    radices.push_back(std::size_t{1} << (bits / stages));
    bits -= bits / stages;
  }
  return radices;
}

/// As FusedStage::twiddles.
AlignedVector<float> make_twiddles(std::size_t radix, std::size_t child_vectors, std::size_t lanes) {
  const std::size_t child_points = child_vectors * lanes;
  AlignedVector<float> table(radix * child_points);
  for (std::size_t bin = 0; bin < child_points; ++bin) {
    float* entries = &table[bin / lanes * radix * lanes + bin % lanes];
    for (std::size_t entry = 0; entry < radix / 2; ++entry) {
      const std::size_t size = entry == 0 ? 2 : 4 * std::bit_floor(entry);
      const std::size_t q = entry - size / 4;
      const double turns = static_cast<double>(bin + q * child_points) / static_cast<double>(size * child_points);
      const Iq twiddle(std::polar(1.0, -2 * std::numbers::pi * turns));
      entries[2 * entry * lanes] = twiddle.real();
      entries[(2 * entry + 1) * lanes] = twiddle.imag();
    }
  }
  return table;
}

/// The tile holds each stage's children side by side, with a spare vector after each:
///
///   | leaf |.| leaf |.| leaf |.| leaf |.|.| leaf |.| leaf |.| leaf |.| leaf |.|.| ...
///   |---- a child of the second stage --|
///
/// Without those, the inputs of a butterfly would lie a power of two apart and compete for one set of the cache.
class FusedTransform final : public RowTransform {
 public:
  FusedTransform(const Kernels& kernels, std::uint32_t length, Direction direction)
      : RowTransform(leaf_order(length, kernels.lanes), direction), kernels_(kernels) {
    const std::size_t lanes = kernels.lanes;
    const std::size_t vector_floats = 2 * lanes;
    twiddles_.push_back(make_twiddles(lanes, 1, lanes));
    for (std::size_t vector = 0; vector < lanes; ++vector) places_.push_back(vector * vector_floats);
    tile_floats_ = lanes * vector_floats;
    for (const std::size_t radix : choose_radices(length / (lanes * lanes), kernels.max_radix)) {
      if (!stages_.empty()) place_children(stages_.back());
      twiddles_.push_back(make_twiddles(radix, places_.size(), lanes));
      stages_.push_back({radix, places_.size(), tile_floats_ + vector_floats, twiddles_.back().data()});
      tile_floats_ = radix * stages_.back().child_floats;
    }
    shape_ = {twiddles_.front().data(), stages_, places_.data()};
  }

  [[nodiscard]] std::string method() const override { return "fused"; }
  [[nodiscard]] std::size_t memory_bytes() const override {
    std::size_t bytes = (order().size() + places_.size()) * sizeof(std::uint32_t);
    for (const auto& table : twiddles_) bytes += table.size() * sizeof(float);
    return bytes;
  }
  [[nodiscard]] std::size_t tile_points() const override { return tile_floats_ / 2; }

  void arrange(const Iq* natural, float* arranged) const override { kernels_.gather_split(natural, order(), arranged); }
  void unwind(Phase phase, std::span<const double> coordinates, float* factor) const override {
    kernels_.unwind_split(phase, coordinates, factor);
  }
  void run(Operands operands, Iq* tile) const override { kernels_.fused_transform(shape_, operands, as_floats(tile)); }
  float powers(const Iq* tile, RowUse use, float* row) const override {
    return kernels_.fused_powers(shape_, as_floats(tile), use, row);
  }

 private:
  /// Extends `places_` from one child of the stage to all of them.
  void place_children(const FusedStage& stage) {
    for (std::size_t vector = stage.child_vectors; vector < stage.radix * stage.child_vectors; ++vector) {
      places_.push_back(places_[vector - stage.child_vectors] + stage.child_floats);
    }
  }

  const Kernels& kernels_;
  std::vector<AlignedVector<float>> twiddles_;
  std::vector<FusedStage> stages_;
  std::vector<std::uint32_t> places_;
  std::size_t tile_floats_ = 0;
  FusedShape shape_;
};

/// The tile holds FFTW's output, and after that its input if the caller does not keep the product.
class GeneralTransform final : public RowTransform {
 public:
  GeneralTransform(const Kernels& kernels, std::uint32_t length, Direction direction)
      : RowTransform(natural_order(length), direction),
        kernels_(kernels),
        length_(length),
        fft_(length, Direction::forward) {}

  [[nodiscard]] std::string method() const override { return "general (FFTW)"; }
  [[nodiscard]] std::size_t memory_bytes() const override { return length_ * (sizeof(std::uint32_t) + sizeof(Iq)); }
  [[nodiscard]] std::size_t tile_points() const override { return 2 * padded(length_); }

  void arrange(const Iq* natural, float* arranged) const override {
    Iq* out = reinterpret_cast<Iq*>(arranged);
    std::ranges::transform(order(), out, [natural](std::uint32_t place) { return natural[place]; });
    clear_padding(out);
  }
  void unwind(Phase phase, std::span<const double> coordinates, float* factor) const override {
    kernels_.unwind_interleaved(phase, coordinates, factor);
  }
  void run(Operands operands, Iq* tile) const override {
    if (operands.product == nullptr) operands.product = as_floats(tile + padded(length_));
    kernels_.multiply(operands, padded(length_));
    fft_(reinterpret_cast<const Iq*>(operands.product), tile);
    clear_padding(tile);
  }
  float powers(const Iq* tile, RowUse use, float* row) const override {
    return kernels_.powers(as_floats(tile), padded(length_), use, row);
  }

 private:
  void clear_padding(Iq* values) const { std::fill(values + length_, values + padded(length_), Iq{}); }

  const Kernels& kernels_;
  std::size_t length_;
  /// Not a measured plan: that choice, and the rounding with it, would vary from one run to the next.
  Fft<float> fft_;
};

}  // namespace

RowTransform::RowTransform(std::vector<std::uint32_t> forward_order, Direction direction)
    : order_(std::move(forward_order)) {
  if (direction == Direction::forward) return;
  for (std::uint32_t& place : order_) place = place == 0 ? 0 : order_.size() - place;
}

std::unique_ptr<RowTransform> RowTransform::make(const Kernels& kernels, std::uint32_t length, Direction direction) {
  if (std::has_single_bit(length) && length >= std::max(kernels.lanes * kernels.lanes, padded(1))) {
    return std::make_unique<FusedTransform>(kernels, length, direction);
  }
  return std::make_unique<GeneralTransform>(kernels, length, direction);
}

}  // namespace dechirp::simd
