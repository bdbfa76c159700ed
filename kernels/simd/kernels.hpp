#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/plan.hpp"

// The inner loops, compiled once for each instruction set. Arrays are aligned to a vector and hold a whole number of
// vectors unless a comment says otherwise. Complex numbers come in two layouts:
//
//   interleaved   re im re im ...                              as FFTW takes them
//   split         `lanes` times re, `lanes` times im, ...      so that the fused transform multiplies without shuffles
namespace dechirp::simd {

/// The phase at coordinate u is u (linear + u quadratic) turns.
struct Phase {
  double linear = 0;
  double quadratic = 0;
};

/// What becomes of a transform's powers.
enum class RowUse : std::uint8_t { skip, store, add };

/// Joins `radix` finished transforms of `child_vectors` vectors each, which lie `child_floats` apart in the tile.
struct FusedStage {
  std::size_t radix = 1;
  std::size_t child_vectors = 0;
  std::size_t child_floats = 0;
  /// Split, [vector of the child][radix / 2]. See Twiddles in butterflies-inl.hpp.
  const float* twiddles = nullptr;
};

/// A decimation-in-time transform: leaves of lanes^2 points, joined by stages.
struct FusedShape {
  const float* leaf_twiddles = nullptr;
  /// At least one. The last is left to `fused_powers`.
  std::span<const FusedStage> stages{};
  /// Where each vector of a child lies in the tile, in floats from the child's start.
  const std::uint32_t* places = nullptr;
};

/// `product`, unless it is null, receives `signal` times `factor`. It may be either of them.
struct Operands {
  const float* signal = nullptr;
  const float* factor = nullptr;
  float* product = nullptr;
};

struct Kernels {
  const char* target = nullptr;
  std::size_t lanes = 0;
  /// The largest butterfly that suits the registers.
  std::size_t max_radix = 0;

  /// factor[i] = exp(-2 pi i phase(coordinates[i])).
  void (*unwind_split)(Phase phase, std::span<const double> coordinates, float* factor) = nullptr;
  void (*unwind_interleaved)(Phase phase, std::span<const double> coordinates, float* factor) = nullptr;

  /// Point i of `split` is values[order[i]]. `order` may start anywhere.
  void (*gather_split)(const Iq* values, std::span<const std::uint32_t> order, float* split) = nullptr;
  /// Split. Multiplies, and does all but the last stage of the transform.
  void (*fused_transform)(const FusedShape& shape, Operands operands, float* tile) = nullptr;
  /// Does the last stage and squares, leaving the tile as it was. Returns the largest cell.
  float (*fused_powers)(const FusedShape& shape, const float* tile, RowUse use, float* row) = nullptr;

  /// Interleaved. There must be a `product`.
  void (*multiply)(Operands operands, std::size_t points) = nullptr;
  /// Interleaved. Returns the largest cell.
  float (*powers)(const float* values, std::size_t points, RowUse use, float* row) = nullptr;

  /// Of the widths above 1, with the very sums that PeakFinder makes. `row` may have any size, and `sums` is scratch
  /// of half that.
  bool (*any_wide_window_lit)(std::span<const float> row, std::span<const WidthRule> widths, float* sums) = nullptr;
};

/// Those that this processor can run, fastest first.
std::vector<const Kernels*> supported_kernels();

}  // namespace dechirp::simd
