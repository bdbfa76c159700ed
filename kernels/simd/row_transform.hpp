#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/host/fft.hpp"
#include "kernels/simd/kernels.hpp"
#include "signal/iq.hpp"

namespace dechirp::simd {

inline float* as_floats(Iq* values) { return reinterpret_cast<float*>(values); }
inline const float* as_floats(const Iq* values) { return reinterpret_cast<const float*>(values); }

/// Rounds up to a whole number of the widest vectors.
constexpr std::size_t padded(std::size_t points) { return (points + 15) / 16 * 16; }

/// Multiplies, transforms and squares, for one length and direction. Any number of threads may use it at a time.
///
/// Operands are *arranged*: in the order and layout that this transform reads fastest, and padded with zeros. That
/// costs once per frame, not once per trial. Rows come out in natural order.
class RowTransform {
 public:
  /// Fused where the length allows it, and on FFTW otherwise.
  static std::unique_ptr<RowTransform> make(const Kernels& kernels, std::uint32_t length, Direction direction);
  /// Forward, for inputs whose second half is zeros. `order()` leaves those out if it can, and `run` keeps no product.
  static std::unique_ptr<RowTransform> make_half_empty(const Kernels& kernels, std::uint32_t length);
  virtual ~RowTransform() = default;

  [[nodiscard]] virtual std::string method() const = 0;
  [[nodiscard]] std::size_t memory_bytes() const;
  /// Of the scratch that carries a transform from `run` to its row.
  [[nodiscard]] virtual std::size_t tile_points() const = 0;
  /// The room that `write_row` needs.
  [[nodiscard]] std::size_t row_cells() const { return padded(length()) + kernels_.lanes; }

  /// For each arranged point, padding aside, its place in natural order.
  [[nodiscard]] const std::vector<std::uint32_t>& order() const { return order_; }
  virtual void arrange(const Iq* natural, float* arranged) const = 0;
  /// Makes an arranged factor from coordinates that follow `order()` and are padded.
  void unwind(Phase phase, std::span<const double> coordinates, float* factor) const {
    kernels_.unwind(phase, layout_, coordinates, factor);
  }

  /// Does all but the last stage, which is part of the next two. See RowKernels.
  virtual void run(Operands operands, Iq* tile) const = 0;
  float write_row(const Iq* tile, RowUse use, float* row) const {
    return row_kernels_.write_row(stages_.back(), as_floats(tile), use, row);
  }
  [[nodiscard]] bool may_reach(const Iq* tile, float threshold) const {
    return row_kernels_.may_reach(stages_.back(), as_floats(tile), threshold);
  }
  /// One output itself, slowly.
  [[nodiscard]] std::complex<double> output(const Iq* tile, std::size_t bin) const;

  /// The whole transform of the points at the tile's start, in natural order and unscaled. `arranged` is scratch.
  virtual void transform(Iq* tile, Iq* arranged, Iq* outputs) const = 0;

 protected:
  /// `forward_order` is what a forward transform wants. An inverse one is that with the input's indices negated.
  /// Stages of the `radices` follow one another, starting from children that are all of a piece.
  RowTransform(const Kernels& kernels, Layout layout, std::vector<std::uint32_t> forward_order, Direction direction,
               const std::vector<std::size_t>& radices);

  void leave_out_second_half();
  [[nodiscard]] std::size_t length() const { return stages_.back().radix * stages_.back().child_points; }
  [[nodiscard]] const Kernels& kernels() const { return kernels_; }
  [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
  void write_values(const Iq* tile, Iq* outputs) const {
    row_kernels_.write_values(stages_.back(), as_floats(tile), outputs);
  }
  [[nodiscard]] std::size_t children_points() const { return stages_.back().radix * stages_.back().child_floats / 2; }

 private:
  const Kernels& kernels_;
  Layout layout_;
  RowKernels row_kernels_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> places_;
  std::vector<AlignedVector<float>> twiddles_;
  std::vector<Stage> stages_;
};

}  // namespace dechirp::simd
