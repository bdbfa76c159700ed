#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/operations/line_bank.hpp"

// All the trees of one plane, laid out so that each stage is one launch.
//
// Neighbouring rows of a stage mostly add up the same rows of the stage before. A work-group takes a tile of
// kTileRows such rows, each from the cell at which it reads the same moments as the others. In each round it copies
// some stretches of those into local memory, its segments, and adds from there.
namespace dechirp::opencl {

inline constexpr std::uint32_t kTileCells = 256;
inline constexpr std::uint32_t kTileRows = 16;
inline constexpr std::uint32_t kRoundTerms = 16;
inline constexpr std::uint32_t kRoundSegments = 16;
inline constexpr std::uint32_t kSegmentCells = kTileCells + 32;

/// These mirror cl/tree.cl.
struct TreeRound {
  std::uint32_t terms = 0;
  std::uint32_t segment_count = 0;
  std::array<LineTerm, kRoundSegments> segments{};
  /// [term][row]: where it starts in the segments. Zeros follow those, for a row that has fewer terms.
  std::array<std::array<std::uint16_t, kTileRows>, kRoundTerms> places{};
};

struct TreeTile {
  std::uint32_t first_round = 0;
  std::uint32_t end_round = 0;
  /// In its stage.
  std::uint32_t first_row = 0;
  std::uint32_t rows = 0;
  /// Its work-groups cover this many more cells than the stretch.
  std::uint32_t overhang = 0;
  /// Of the last stage. Its terms are [row][term], from `first_term` on.
  std::uint32_t tree = 0;
  std::uint32_t first_trial = 0;
  std::uint32_t first_gain = 0;
  std::uint32_t first_term = 0;
  std::uint32_t terms = 0;
  std::uint32_t parts = 0;
  /// The row that is a monitor, if any, and how many cells a frame has in the monitors of the trees before.
  std::uint32_t monitor = kTileRows;
  std::uint32_t monitored_before = 0;
  /// For each row, the cell at which the first work-group starts, which is not above 0, and its `extra`.
  std::array<std::int32_t, kTileRows> starts{};
  std::array<std::uint32_t, kTileRows> extras{};
};

struct Forest {
  struct Stage {
    std::uint32_t first_tile = 0;
    std::uint32_t tiles = 0;
    std::uint32_t rows = 0;
    std::uint32_t most_extra = 0;
    std::uint32_t most_overhang = 0;
  };

  std::uint32_t branch = 0;
  std::uint32_t level = 0;
  std::vector<Stage> stages{};
};

/// A bank's forests, and the tables that they point into.
struct Forests {
  explicit Forests(const LineBank& bank);

  std::vector<Forest> forests;
  std::vector<TreeTile> tiles;
  std::vector<TreeRound> rounds;
  std::vector<LineTerm> terms;
  std::vector<float> gains;
};

}  // namespace dechirp::opencl
