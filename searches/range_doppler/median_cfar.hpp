#pragma once

#include <cstdint>

namespace dechirp::range_doppler {

/// How a cell of noise compares with the lower median of independent others. Each is the sum of `powers` exponential
/// variables. A ratio is the cell over that median.
struct MedianCfar {
  double powers = 1;
  std::uint32_t references = 1;

  /// The natural logarithm of the chance that noise exceeds a ratio, and the inverse.
  [[nodiscard]] double log_chance(double ratio) const;
  [[nodiscard]] double ratio_at(double log_p) const;
  /// The median's usual value over the mean cell, and the value that it stays under with some probability.
  [[nodiscard]] double median() const { return median_under(0.5); }
  [[nodiscard]] double median_under(double probability) const;

 private:
  [[nodiscard]] double rank() const { return (references + 1) >> 1U; }
};

}  // namespace dechirp::range_doppler
