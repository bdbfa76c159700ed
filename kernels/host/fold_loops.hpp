#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "signal/iq.hpp"

// The inner loops of kernels/operations/chirp_fold.hpp.
namespace dechirp {

struct ChirpFold;
struct ChirpRate;

/// Dechirps and transforms the windows of one rate. Any number of threads may use it at a time.
class WindowTransform {
 public:
  virtual ~WindowTransform() = default;

  [[nodiscard]] virtual std::size_t scratch_points() const = 0;
  /// `padded` is a window and its zeros. Each row has room for a group of bins more. All are aligned.
  virtual void powers(const Iq* padded, Iq* scratch, float* rising, float* falling) const = 0;
};

/// One piece of a train, in one input: the rows of its chirps, and how far on in them its cells lie.
struct FoldPiece {
  std::array<const std::uint8_t*, 8> rows;
  std::uint32_t offset;
};

struct FoldLoops {
  std::function<std::unique_ptr<WindowTransform>(const ChirpRate&)> make_transform;
  void (*make_cells)(const ChirpFold& chain, std::span<const float> powers, std::uint8_t* cells);
  /// Goes through the groups from the one at `bin` on, and stops at the first with a sum of `least` or more. Returns
  /// its first bin, or else `length`, and leaves its sums in `sums`. A row is followed by its first group again.
  std::uint32_t (*next_group)(std::span<const FoldPiece> pieces, std::uint32_t bin, std::uint32_t length,
                              std::uint16_t least, std::uint16_t* sums);
};

FoldLoops plain_fold_loops();

}  // namespace dechirp
