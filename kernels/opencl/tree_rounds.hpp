#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/operations/line_tree.hpp"

// Neighbouring rows of a stage mostly add up the same rows of the stage before, a few cells apart. A work-group takes a
// tile of kTreeTileRows such rows. In each round it copies some stretches of those into local memory, its segments, and
// adds from there.
namespace dechirp::opencl {

inline constexpr std::uint32_t kTreeTile = 256;
inline constexpr std::uint32_t kTreeTileRows = 16;
inline constexpr std::uint32_t kRoundTerms = 16;
inline constexpr std::uint32_t kRoundSegments = 16;
inline constexpr std::uint32_t kSegmentCells = kTreeTile + 32;

/// Mirrors cl/tree.cl.
struct TreeRound {
  std::uint32_t terms = 0;
  std::uint32_t segment_count = 0;
  std::array<LineTerm, kRoundSegments> segments{};
  /// [term][row]: where it starts in the segments. Zeros follow those, for a row that has fewer terms.
  std::array<std::array<std::uint16_t, kTreeTileRows>, kRoundTerms> places{};
};

/// The rounds of each tile of a stage's rows. There are none if the rows share too little to gain by them.
std::vector<std::vector<TreeRound>> plan_rounds(const LineStage& stage);

}  // namespace dechirp::opencl
