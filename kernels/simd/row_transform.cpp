#include "kernels/simd/row_transform.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "kernels/host/arithmetic.hpp"

namespace dechirp::simd {
namespace {

/// Left to guess, FFTW plans well only for short lengths with small factors that fill its vectors. So the general
/// transform keeps one factor for a stage of its own: the least that leaves such a length, or else the largest prime.
std::size_t general_radix(std::size_t length) {
  constexpr std::size_t kLargestRadix = 32;
  constexpr std::size_t kLeastChild = 32;
  constexpr std::size_t kLargestGoodChild = 400;
  std::size_t prime = 1;
  // Children of even length keep FFTW's input aligned.
  const auto fits = [&](std::size_t radix) { return length % (2 * radix) == 0 && length / radix >= kLeastChild; };
  for (const std::size_t radix : {3, 5, 7, 11, 13, 17, 19, 23, 29, 31}) prime = fits(radix) ? radix : prime;
  if (prime > 13) return prime;  // FFTW has no butterfly for these.
  for (std::size_t radix = 1; radix <= kLargestRadix; ++radix) {
    if (fits(radix) && length / radix % 8 == 0 && length / radix <= kLargestGoodChild) return radix;
  }
  return prime;
}

/// Every `radix`th point makes a child.
std::vector<std::uint32_t> child_order(std::uint32_t length, std::uint32_t radix) {
  std::vector<std::uint32_t> order;
  order.reserve(length);
  for (std::uint32_t first = 0; first < radix; ++first) {
    for (std::uint32_t point = first; point < length; point += radix) order.push_back(point);
  }
  return order;
}

/// Bit-reversed, with each leaf's lanes x lanes points placed so that `exchange` will put them in order.
std::vector<std::uint32_t> leaf_order(std::uint32_t length, std::size_t lanes) {
  std::vector<std::uint32_t> reversed(length);
  for (std::uint32_t i = 1; i < length; ++i) reversed[i] = reversed[i / 2] / 2 + i % 2 * (length / 2);
  std::vector<std::uint32_t> order;
  order.reserve(length);
  for (std::size_t leaf = 0; leaf < length; leaf += lanes * lanes) {
    for (std::size_t row = 0; row < lanes; ++row) {
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        order.push_back(reversed[leaf + swap_low_bits(lane) * lanes + row]);
      }
    }
  }
  return order;
}

/// The fewest stages that join the leaves, as even as they can be. The larger come last, so that the children
/// are as small as they can be.
std::vector<std::size_t> choose_radices(std::size_t length, const Kernels& kernels) {
  const std::size_t leaves = length / (kernels.lanes * kernels.lanes);
  if (leaves == 1) return {kernels.lanes};
  int bits = std::countr_zero(leaves);
  const int max_bits = std::countr_zero(kernels.max_radix);
  std::vector<std::size_t> radices;
  for (int stages = (bits + max_bits - 1) / max_bits; stages > 0; --stages) {
    radices.push_back(std::size_t{1} << (bits / stages));
    bits -= bits / stages;
  }
  return radices;
}

/// Sets one lane of a split vector to the twiddle of butterfly q among `size` transforms of `points`, at their `bin`.
void set_twiddle(float* lane, std::size_t lanes, std::size_t size, std::size_t q, std::size_t points, std::size_t bin) {
  const double turns = static_cast<double>(bin + q * points) / static_cast<double>(size * points);
  const Iq twiddle(std::polar(1.0, -2 * std::numbers::pi * turns));
  lane[0] = twiddle.real();
  lane[lanes] = twiddle.imag();
}

AlignedVector<float> stage_twiddles(Layout layout, std::size_t radix, std::size_t points, std::size_t lanes) {
  const std::size_t entries = layout == Layout::split || radix == 1 ? radix / 2 : radix;
  AlignedVector<float> table(2 * entries * padded(points));
  for (std::size_t bin = 0; bin < points; ++bin) {
    for (std::size_t entry = 0; entry < entries; ++entry) {
      float* lane = &table[(bin / lanes * entries + entry) * 2 * lanes + bin % lanes];
      const std::size_t size = entry == 0 ? 2 : 4 * std::bit_floor(entry);
      if (layout == Layout::split) {
        set_twiddle(lane, lanes, size, entry - size / 4, points, bin);
      } else {
        set_twiddle(lane, lanes, radix, entry, points, bin);
      }
    }
  }
  return table;
}

/// Midway through the transposition a bin's low bits are in the lane's number, and its high bits in the vector's.
AlignedVector<float> leaf_twiddles(std::size_t lanes) {
  AlignedVector<float> table;
  for (std::size_t size = 2; size <= lanes; size *= 2) {
    for (std::size_t entry = 0; entry < lanes / 2; ++entry) {
      const std::size_t q = entry % (size / 2);
      table.resize(table.size() + 2 * lanes);
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const std::size_t low_bits = size == 8 && lanes == 16 ? lane / 8 * 4 + lane % 4 : lane % size;
        set_twiddle(&table[table.size() - 2 * lanes + lane], lanes, size, q, lanes, 2 * (entry - q) + low_bits);
      }
    }
  }
  return table;
}

bool can_fuse(const Kernels& kernels, std::uint32_t length) {
  return std::has_single_bit(length) && length >= std::max(kernels.lanes * kernels.lanes, padded(1));
}

class FusedTransform final : public RowTransform {
 public:
  FusedTransform(const Kernels& kernels, std::uint32_t length, Direction direction, bool half_empty = false)
      : RowTransform(kernels, Layout::split, leaf_order(length, kernels.lanes), direction,
                     choose_radices(length, kernels)),
        direction_(direction),
        leaf_twiddles_(leaf_twiddles(kernels.lanes)) {
    if (half_empty) leave_out_second_half();
  }

  [[nodiscard]] std::string method() const override { return "fused"; }
  [[nodiscard]] std::size_t tile_points() const override { return children_points(); }

  void arrange(const Iq* natural, float* arranged) const override {
    const std::size_t lanes = kernels().lanes;
    if (order().size() < std::max(lanes * lanes * lanes, length()))
      return kernels().gather_split(natural, order(), arranged);
    kernels().transpose_split(natural, order(), direction_, arranged);
  }
  void run(Operands operands, Iq* tile) const override {
    kernels().fused_transform({leaf_twiddles_.data(), stages(), order().size() < length()}, operands, as_floats(tile));
  }
  void transform(Iq* tile, Iq* arranged, Iq* outputs) const override {
    arrange(tile, as_floats(arranged));
    run({.signal = as_floats(arranged)}, tile);
    write_values(tile, outputs);
  }

 private:
  Direction direction_;
  AlignedVector<float> leaf_twiddles_;
};

/// FFTW transforms the children of one stage. After them in the tile comes its input, if the caller keeps no product.
class GeneralTransform final : public RowTransform {
 public:
  GeneralTransform(const Kernels& kernels, std::uint32_t length, Direction direction, std::size_t radix)
      : RowTransform(kernels, Layout::interleaved, child_order(length, radix), direction, {radix}),
        fft_(length / radix, Direction::forward),
        whole_(length, direction) {}

  [[nodiscard]] std::string method() const override { return "general (FFTW)"; }
  [[nodiscard]] std::size_t tile_points() const override { return padded(children_points()) + padded(order().size()); }

  void arrange(const Iq* natural, float* arranged) const override {
    Iq* first = reinterpret_cast<Iq*>(arranged);
    Iq* end = std::ranges::transform(order(), first, [natural](std::uint32_t place) { return natural[place]; }).out;
    std::fill(end, first + padded(order().size()), Iq{});
  }

  void run(Operands operands, Iq* tile) const override {
    if (operands.product == nullptr) operands.product = as_floats(tile + padded(children_points()));
    kernels().multiply(operands, padded(order().size()));
    const Stage& stage = stages().front();
    for (std::size_t child = 0; child < stage.radix; ++child, tile += stage.child_floats / 2) {
      fft_(reinterpret_cast<const Iq*>(operands.product) + child * stage.child_points, tile);
      std::fill(tile + stage.child_points, tile + stage.child_vectors * kernels().lanes, Iq{});
    }
  }

  void transform(Iq* tile, Iq* /*arranged*/, Iq* outputs) const override { whole_(tile, outputs); }

 private:
  Fft<float> fft_;
  Fft<float> whole_;
};

}  // namespace

// The tile holds each stage's children side by side, with a spare vector after each:
//
//   | child |.| child |.| child |.| child |.|.| child |.| child |.| child |.| child |.|.| ...
//   |------ a child of the second stage ----|
//
// Without those, the inputs of a butterfly would lie a power of two apart and compete for one set of the cache.
RowTransform::RowTransform(const Kernels& kernels, Layout layout, std::vector<std::uint32_t> forward_order,
                           Direction direction, const std::vector<std::size_t>& radices)
    : kernels_(kernels),
      layout_(layout),
      row_kernels_(kernels.row_kernels(radices.back(), layout)),
      order_(std::move(forward_order)) {
  if (direction == Direction::inverse) {
    for (std::uint32_t& place : order_) place = place == 0 ? 0 : order_.size() - place;
  }
  const std::size_t lanes = kernels.lanes;
  std::size_t points = order_.size();
  for (const std::size_t radix : radices) points /= radix;
  for (std::size_t point = 0; point < points; point += lanes) places_.push_back(2 * point);
  std::size_t floats = 2 * lanes * places_.size();
  for (const std::size_t radix : radices) {
    while (places_.size() * lanes < points) {
      places_.push_back(places_[places_.size() - stages_.back().child_vectors] + stages_.back().child_floats);
    }
    // Two floats would leave FFTW's output unaligned.
    floats += std::max<std::size_t>(2 * lanes, 4);
    twiddles_.push_back(stage_twiddles(layout, radix, points, lanes));
    stages_.push_back({radix, points, places_.size(), floats, nullptr, twiddles_.back().data()});
    points *= radix;
    floats *= radix;
  }
  for (Stage& stage : stages_) stage.places = places_.data();
}

void RowTransform::leave_out_second_half() {
  std::erase_if(order_, [&](std::uint32_t place) { return place >= length() / 2; });
  order_.shrink_to_fit();
}

/// The last stage for one bin, by Horner's rule.
std::complex<double> RowTransform::output(const Iq* tile, std::size_t bin) const {
  const Stage& stage = stages_.back();
  const bool is_split = layout_ == Layout::split;
  const std::size_t lanes = kernels_.lanes;
  const std::size_t point = bin % stage.child_points;
  const float* first = as_floats(tile) + stage.places[point / lanes] + point % lanes * (is_split ? 1 : 2);
  const auto twiddle =
      std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(bin) / static_cast<double>(length()));
  std::complex<double> sum;
  for (std::size_t child = stage.radix; child-- > 0;) {
    std::size_t reversed = 0;
    for (std::size_t bit = 1; bit < stage.radix; bit *= 2) reversed = 2 * reversed + ((child & bit) != 0 ? 1 : 0);
    const float* value = first + (is_split ? reversed : child) * stage.child_floats;
    sum = times(sum, twiddle) + std::complex<double>(value[0], value[is_split ? lanes : 1]);
  }
  return sum;
}

std::size_t RowTransform::memory_bytes() const {
  std::size_t bytes = (order_.size() + places_.size()) * sizeof(std::uint32_t);
  for (const auto& table : twiddles_) bytes += table.size() * sizeof(float);
  return bytes;
}

std::unique_ptr<RowTransform> RowTransform::make(const Kernels& kernels, std::uint32_t length, Direction direction) {
  if (can_fuse(kernels, length)) return std::make_unique<FusedTransform>(kernels, length, direction);
  return std::make_unique<GeneralTransform>(kernels, length, direction, general_radix(length));
}

std::unique_ptr<RowTransform> RowTransform::make_half_empty(const Kernels& kernels, std::uint32_t length) {
  // A leaf of one point has no butterfly to leave out.
  if (!can_fuse(kernels, length) || kernels.lanes == 1) return make(kernels, length, Direction::forward);
  return std::make_unique<FusedTransform>(kernels, length, Direction::forward, true);
}

}  // namespace dechirp::simd
