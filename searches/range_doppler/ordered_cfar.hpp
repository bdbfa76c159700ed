#pragma once

#include <cstdint>

namespace dechirp::range_doppler {

/// How a cell of noise compares with an order statistic of independent others: the one of that `rank` from the lowest.
/// Each is the sum of `powers` exponential variables. A ratio is the cell over that statistic.
struct OrderedCfar {
  double powers = 1;
  std::uint32_t references = 1;
  std::uint32_t rank = (references + 1) / 2;

  /// The natural logarithm of the chance that noise exceeds a ratio, and the inverse.
  [[nodiscard]] double log_chance(double ratio) const;
  [[nodiscard]] double ratio_at(double log_p) const;
  /// What the statistic stays under with that probability, over the mean cell.
  [[nodiscard]] double level(double probability = 0.5) const;
};

}  // namespace dechirp::range_doppler
