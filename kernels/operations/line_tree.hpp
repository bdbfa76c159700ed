#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// A plane is rows of cells, with noise of mean 0. A line takes one cell of each row, and its sum is
//
//   sum(trial, cell) = sum over rows r of plane[r][cell - delay(trial, r)]
//
// so a line is known by the last cell that it touches. A tree gets the sums of many trials from shared partial sums:
//
//   plane        stage 0         stage 1          last stage
//   16 rows  ->  a few slopes -+
//   16 rows  ->  a few slopes -+> more slopes -+
//   ...                           ...         -+> a row for each trial -> boxcars -> peaks
//
// It keeps nothing from one stretch of cells to the next, so results do not depend on where stretches end.
namespace dechirp {

/// The widths of the boxcars, in cells. Wider signals are found in a plane of coarser cells.
inline constexpr std::array<std::uint32_t, 10> kLineWidths{1, 2, 3, 4, 5, 6, 8, 10, 12, 14};
/// A trial's row starts this many cells early, for its boxcars.
inline constexpr std::uint32_t kLineHalo = 16;
/// A block of this many neighbouring trials, by up to this many cells, gives one peak at most.
inline constexpr std::uint32_t kBlockTrials = 16;
inline constexpr std::uint32_t kBlockCells = 16;
/// The last stage adds up this many parts of the plane, or its rows if they are fewer. Of P parts, part p starts at
/// row p * rows / P.
inline constexpr std::uint32_t kLineParts = 16;
/// The most cells that the host takes through a tree at a time.
inline constexpr std::uint32_t kHostStretch = 1024;

/// Where a row finds one of the rows that it adds up. In the first stage, cell i of the row takes the plane's cell
/// first + i + offset, for a stretch that starts at `first`. In the others it takes cell i + offset of the stage
/// before.
struct LineTerm {
  std::uint32_t row = 0;
  std::int32_t offset = 0;
};

struct LineRow {
  std::uint32_t first_term = 0;
  std::uint32_t terms = 0;
  /// How many more cells it has than the stretch.
  std::uint32_t extra = 0;
  /// How many cells before the stretch it starts.
  std::int32_t lead = 0;
};

struct LineStage {
  std::vector<LineRow> rows{};
  std::vector<LineTerm> terms{};
  std::uint32_t most_extra = 0;
  /// Where the rows of each group start, and where the last end. A group's rows sum the same rows of the plane.
  std::vector<std::uint32_t> groups{0};
};

struct LineTrial {
  /// Its place among the search's trials.
  std::uint32_t index = 0;
  /// In cells: the delay of a row at position 1, less that of one at position 0.
  double sweep = 0;
};

struct LineTree {
  /// Its plane has cells 2^level times as wide as the finest, from this branch of the channeliser.
  std::uint32_t level = 0;
  std::uint32_t branch = 0;
  /// Whether each row of the plane is taken together with the plane's last, which holds what was removed from all.
  bool restores_common = false;
  /// In cells, between the sweeps of a group's partial sums. Wide boxcars can do with fewer of those.
  double slope_step = 1;
  /// In rising order of sweep.
  std::vector<LineTrial> trials{};

  std::vector<LineStage> stages{};
  /// [trial][width]: one over the least sum that is above threshold, or 0 where that boxcar is not searched.
  std::vector<float> gains{};
  /// The trial whose sums are returned whole, to measure the noise by.
  std::optional<std::uint32_t> monitor{};

  /// The most cells before a stretch that it reads.
  [[nodiscard]] std::uint32_t reach() const;
  [[nodiscard]] std::uint32_t parts() const {
    return stages.back().rows.front().terms / (restores_common && stages.size() == 1 ? 2 : 1);
  }
};

/// Fills in a tree's stages. Row r of the plane is delayed by sweep * positions[r], less the sweep if that is negative.
/// Positions lie from 0 to 1, in rising or falling order.
void grow_tree(LineTree& tree, std::span<const double> positions);

/// The boxcar of a block that is furthest above its threshold.
struct LinePeak {
  /// Counts the job's frames.
  std::uint32_t frame = 0;
  std::uint32_t tree = 0;
  /// Counts the tree's trials.
  std::uint32_t trial = 0;
  /// The boxcar's last cell, counted from the frame's first, and its place in kLineWidths.
  std::uint32_t cell = 0;
  std::uint32_t boxcar = 0;
  /// How many of the block's boxcars are above threshold.
  std::uint32_t members = 0;
  float sum = 0;
  std::array<float, kLineParts> parts{};
};

}  // namespace dechirp
