#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/host/line_sums.hpp"
#include "kernels/simd/line_search.hpp"
#include "kernels/simd/trials.hpp"

namespace dechirp::simd {

/// Makes the spectra of a frame's segments, and scores the lines through them. Segments of no weight are left out. Any
/// number of threads may use it at a time. The plan and the kernels must outlive it.
class Screener {
 public:
  Screener(const BankPlan& bank, std::uint32_t channels, const Kernels& kernels);

  [[nodiscard]] WorkspaceSizes workspace_sizes() const;
  [[nodiscard]] std::size_t memory_bytes() const;

  /// Of one polarisation of a staged frame.
  [[nodiscard]] std::size_t staged_points() const { return coordinates_.size(); }
  /// Cuts a conditioned frame into weighted and arranged segments.
  void stage(const Iq* conditioned, Iq* staged, Workspace& workspace) const;

  /// Leaves the factor of a group's coarse trial in the workspace, where any number of frames can share it.
  void begin_group(std::uint32_t group, Workspace& workspace) const;
  /// `staged` is [channel][point], of which only the channels that are `present` are read. There is a score for each of
  /// the group's lines.
  void score_group(const Iq* staged, std::span<const std::uint8_t> present, std::span<LineScore> scores,
                   Workspace& workspace) const;

 private:
  [[nodiscard]] std::size_t tile_start(std::size_t channel, std::size_t part) const;

  const BankPlan& bank_;
  const Screen& screen_;
  std::uint32_t channels_;
  std::unique_ptr<RowTransform> transform_;
  LineSearch lines_;
  /// Of one arranged segment.
  std::size_t part_points_;
  /// [part][point], where the parts are the segments that have weight.
  AlignedVector<double> coordinates_;
};

}  // namespace dechirp::simd
