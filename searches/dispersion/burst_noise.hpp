#pragma once

#include <span>

#include "searches/dispersion/burst_plan.hpp"

namespace dechirp::dispersion {

/// How much louder than white noise a tree's sums have lately been. Real receivers have slow changes of gain and weak
/// interference, which wide boxcars gather.
class TreeNoise {
 public:
  TreeNoise(const BurstSearch& search, const LineTree& tree);

  /// Takes a frame's cells of the tree's monitor, whose lines have that share of their values.
  void add(std::span<const float> cells, double valid);
  /// The factor on the deviation of a boxcar of so many cells; 1 unless the excess is significant.
  [[nodiscard]] double scale(std::uint32_t cells) const;

 private:
  static constexpr std::uint32_t kWide = 8;

  /// The running variance of sums of one width, over that of white noise.
  struct Meter {
    double white = 1;
    double memory = 0;
    double count = 0;
    double ratio = 1;

    void add(double sum, double valid);
    [[nodiscard]] double excess() const;
  };

  Meter narrow_;
  Meter wide_;
  double open_sum_ = 0;
  std::uint32_t open_cells_ = 0;
};

}  // namespace dechirp::dispersion
