#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// The power of a series' frame against time, before any trial: what DM 0 would show. Noise gives
/// 1. Places are in cells of the frame's rows.
class FrameProfile {
 public:
  /// `inputs` is [channel][kProfileParts].
  FrameProfile(const SearchPlan& plan, std::span<const float> inputs);

  /// Some of the parts.
  struct Stretch {
    std::int64_t first = 0;
    std::int64_t end = 0;
    [[nodiscard]] std::int64_t size() const { return end - first; }
    [[nodiscard]] Stretch quarter(std::int64_t i) const {
      return {first + size() * i / 4, first + size() * (i + 1) / 4};
    }
  };

  [[nodiscard]] double part_cells() const { return part_cells_; }
  [[nodiscard]] double start_of(std::int64_t part) const { return static_cast<double>(part) * part_cells_ - lead_; }
  [[nodiscard]] double operator[](std::int64_t part) const { return levels_[part]; }
  [[nodiscard]] Stretch whole() const { return {0, parts_}; }
  /// The parts that hold any of the cells from `first` to `end`.
  [[nodiscard]] Stretch touching(double first, double end) const;
  [[nodiscard]] double loudest() const { return std::ranges::max(levels_); }
  /// 1 for no parts.
  [[nodiscard]] double mean(Stretch stretch) const;
  /// The deviation that noise gives the mean of that many parts.
  [[nodiscard]] double sigma(double parts) const;
  /// The least that the level outside a stretch can be, with other signals left out.
  [[nodiscard]] double level_outside(Stretch stretch) const;

 private:
  double part_cells_;
  double lead_;
  double powers_per_part_;
  std::int64_t parts_;
  std::array<float, kProfileParts> levels_{};
};

}  // namespace dechirp
