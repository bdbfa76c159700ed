#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/operations/coherent_bank.hpp"
#include "kernels/operations/needs.hpp"

// The semi-coherent screen, which says which rows the coherent bank need compute.
//
// A frame is cut into segments. By Cauchy and Schwarz, a cell's power is at most the sum of the segments' powers, each
// taken at the bin where the trial's phase puts it. So a cell above threshold lies on a bright line through the
// segments' spectra. Lines are cheap, since neighbouring trials share one, and neighbouring lines share the spectra:
//
//   trials    | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | |
//   lines     |  0    |  1    |  2    |  3    |  4    |  5    |  6    |  7    |
//   groups    |               0               |               1               |
//                             ^ its coarse trial, by which the segments are multiplied
//
// kernels/host/line_sums.hpp says how lines are scored, and which are then confirmed.
namespace dechirp {

/// A line stands at most this many bins aside in any segment, and a group has at most this many lines.
inline constexpr std::int32_t kMaxShift = 8;
inline constexpr std::uint32_t kMaxGroupLines = 16;

/// In a long row, noise alone brightens nearly every line somewhere. So the segments of a bright bin are first added
/// coherently, for each of the line's trials and at `steps` frequencies to a bin.
struct CoherentTest {
  float bar = 0;
  std::uint32_t steps = 0;
  /// For each segment, the mean phase that one step between trials adds, in turns.
  std::vector<float> step_turns{};

  bool operator==(const CoherentTest&) const = default;
};

/// Segment m of group g has the spectrum Y[b] = sum over i < segment_points of z[m segment_points + i] exp(-2 pi i b i
/// / length), where z is the frame times the factor of the group's coarse trial, and is conjugated for phase filters.
/// Its powers are weights[m] |Y[b]|^2, summed over polarisations. Line l is the sum over m of those at b +
/// shifts[l][m], around the ends.
struct Screen {
  std::uint32_t segment_points = 0;
  /// Of a segment's transform: a power of two, and at least twice its points.
  std::uint32_t length = 0;
  /// They give each power a mean of 1 in noise, and are 0 for a segment that holds next to nothing.
  std::vector<float> weights{};

  /// Of the even grid. The bank may have several runs of that many trials, all of which a line confirms.
  std::uint32_t grid_trials = 0;
  std::uint32_t line_trials = 1;
  std::uint32_t group_lines = 1;
  /// The trials of the same grid at `group_trials() / 2` in each group, even where that is past its end.
  CoherentBank coarse{};
  /// [line of the group][segment]
  std::vector<std::int32_t> shifts{};

  /// The bins of a line that cover the row: a multiple of 32.
  std::uint32_t bins = 0;
  /// The mean of one of them in noise.
  float noise = 0;
  /// The least bright sum of 1, 2, 4, ... bins; infinite for those that are not tested.
  std::vector<float> bars{};
  std::optional<CoherentTest> coherent_test{};
  /// The most lines that one span confirms.
  std::uint32_t budget = 0;

  /// What the planner expects on noise: the share of the rows confirmed, and the work as a share of the exhaustive.
  double confirmed_share = 0;
  double work_share = 1;

  [[nodiscard]] std::uint32_t segments() const { return weights.size(); }
  [[nodiscard]] std::uint32_t group_trials() const { return group_lines * line_trials; }
  [[nodiscard]] std::uint32_t lines() const { return (grid_trials + line_trials - 1) / line_trials; }
  [[nodiscard]] std::uint32_t groups() const { return (lines() + group_lines - 1) / group_lines; }
  /// The most of a signal's own line that one segment gives. A stronger signal at a wrong trial crosses it in one or
  /// two.
  [[nodiscard]] float largest_share() const {
    return 0.15F + 2.2F / static_cast<float>(weights.size() - std::ranges::count(weights, 0));
  }
  [[nodiscard]] static Needs needs(const Geometry& geometry);
  bool operator==(const Screen&) const = default;
};

}  // namespace dechirp
