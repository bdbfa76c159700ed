#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/line_sums.hpp"
#include "kernels/simd/kernels.hpp"

namespace dechirp::simd {

/// Gives a group's lines the scores that LineScorer would, and asks it only about runs that may change one. The screen
/// and the kernels must outlive it.
///
/// Each segment's powers lie between copies of their other end, so that no sum has to wrap:
///
///   |..| segment 0 |....|..| segment 1 |....|..| segment 2 |....
class LineSearch {
 public:
  LineSearch(const Screen& screen, const Kernels& kernels);

  /// Those that have weight.
  [[nodiscard]] const std::vector<std::uint32_t>& segments() const { return segments_; }
  [[nodiscard]] std::size_t power_floats() const { return screen_.segments() * pitch(); }
  [[nodiscard]] std::size_t scratch_floats() const { return (screen_.group_lines + 1) * padded_runs_; }
  /// Where the caller puts one of those segments' powers.
  [[nodiscard]] float* spectrum(float* powers, std::uint32_t segment) const {
    return powers + segment * pitch() + kBinsBefore;
  }

  /// `scores` are those of the group's first lines, and start from 0.
  void score(float* powers, std::uint32_t channels, const SegmentValue& value, std::span<LineScore> scores,
             float* scratch) const;

 private:
  static constexpr std::size_t kBinsBefore = 16;
  static constexpr std::size_t kBinsAfter = 32;
  struct Stretch;

  [[nodiscard]] std::size_t pitch() const { return kBinsBefore + screen_.length + kBinsAfter; }
  void complete(float* powers) const;
  void measure_loudness(Stretch& stretch) const;
  void score_stretch(const LineScorer& scorer, std::uint32_t line, Stretch& stretch, float* run_sums,
                     LineScore& score) const;
  void score_wide_boxcars(const LineScorer& scorer, float* halves, float* wider, LineScore& score) const;

  const Screen& screen_;
  const Kernels& kernels_;
  std::vector<std::uint32_t> segments_;
  /// The room for a line's run sums, which lie between zeros.
  std::size_t padded_runs_ = 0;
};

}  // namespace dechirp::simd
