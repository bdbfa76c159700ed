#pragma once

#include <span>
#include <vector>

namespace dechirp {

/// The distribution of a boxcar's sum on noise, when its powers are correlated.
class NoiseSum {
 public:
  /// The sum of `copies` independent groups of powers of mean 1. Within a group, amplitudes j apart have
  /// `correlation[j]`.
  NoiseSum(std::span<const double> correlation, double copies);

  /// The sum that is exceeded with probability exp(log_p), after division by a noise estimate whose relative error
  /// has the given variance.
  [[nodiscard]] double threshold(double log_p, double estimate_variance) const;

  /// The mean, and the variance over the mean: 1 for independent powers.
  [[nodiscard]] double mean() const;
  [[nodiscard]] double variance_over_mean() const;

 private:
  [[nodiscard]] double log_tail(double sum) const;

  /// The sum is that of independent exponential variables with these means, rising.
  std::vector<double> eigenvalues_;
  double copies_;
};

}  // namespace dechirp
