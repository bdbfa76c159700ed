#pragma once

#include <span>
#include <vector>

#include "searches/dispersion/burst_plan.hpp"

namespace dechirp::dispersion {

/// What is as rare in a sum of powers with that skewness as `sigma` is in Gaussian noise.
double skewed_sigma(double sigma, double skewness);

/// How much louder than white noise the sums of a search's trees have lately been. Real receivers have slow changes of
/// gain and weak interference, which wide boxcars and shallow lines gather.
class BurstNoise {
 public:
  BurstNoise(const BurstSearch& search, const LineBank& lines);

  /// The frames that the longest of its estimates remembers.
  static std::int64_t memory_frames(const BurstSearch& search, const LineBank& lines);

  /// Takes a frame's skewness, which is that of its values, and gives the mean of the latest.
  void add_skewness(double skewness);
  [[nodiscard]] double skewness() const { return skewness_; }
  /// Takes a frame's cells of a tree's monitor, whose lines have that share of their values.
  void add(std::size_t tree, std::span<const float> cells, double valid);
  /// The factor on the deviation of a boxcar; 1 unless the excess is significant. Both are in the tree's cells.
  [[nodiscard]] double scale(std::size_t tree, double sweep, double width) const;
  /// How many more cells a tree must be given before that means much.
  [[nodiscard]] double cells_until_known(std::size_t tree) const;

 private:
  /// The running variance of sums of one width, over that of white noise.
  struct Meter {
    double white = 1;
    double memory = 0;
    double count = 0;
    double ratio = 1;

    void add(double sum, double valid);
    [[nodiscard]] double excess() const;
  };
  struct Monitor {
    double sweep = 0;
    /// The next tree has the same plane and filter, and steeper lines.
    bool goes_on = false;
    Meter narrow{};
    Meter wide{};
    double open_sum = 0;
    std::uint32_t open_cells = 0;

    [[nodiscard]] double excess(double width) const;
  };

  std::vector<Monitor> monitors_;
  double frames_ = 0;
  double skewness_ = 0;
};

}  // namespace dechirp::dispersion
