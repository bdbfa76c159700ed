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
/// costs once per frame, not once per trial. Rows come out in natural order, padded too.
class RowTransform {
 public:
  /// Fused where the length allows it, and on FFTW otherwise.
  static std::unique_ptr<RowTransform> make(const Kernels& kernels, std::uint32_t length, Direction direction);
  virtual ~RowTransform() = default;

  [[nodiscard]] virtual std::string method() const = 0;
  [[nodiscard]] virtual std::size_t memory_bytes() const = 0;
  /// Of the scratch that carries a transform from `run` to `powers`.
  [[nodiscard]] virtual std::size_t tile_points() const = 0;

  /// For each arranged point, padding aside, its place in natural order.
  [[nodiscard]] const std::vector<std::uint32_t>& order() const { return order_; }
  virtual void arrange(const Iq* natural, float* arranged) const = 0;
  /// Makes an arranged factor from coordinates that follow `order()` and are padded.
  virtual void unwind(Phase phase, std::span<const double> coordinates, float* factor) const = 0;

  virtual void run(Operands operands, Iq* tile) const = 0;
  /// Returns the row's largest cell. It may be called again for the same `run`.
  virtual float powers(const Iq* tile, RowUse use, float* row) const = 0;

 protected:
  /// `forward_order` is what a forward transform wants. An inverse one is that with the input's indices negated.
  RowTransform(std::vector<std::uint32_t> forward_order, Direction direction);

 private:
  std::vector<std::uint32_t> order_;
};

}  // namespace dechirp::simd
