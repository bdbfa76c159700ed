#include "pipeline/planning/noise_sum.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "signal/solve.hpp"

namespace dechirp {

NoiseSum::NoiseSum(std::span<const double> correlation, double copies) : copies_(copies) {
  const auto size = std::ssize(correlation);
  const Eigen::MatrixXd matrix = Eigen::MatrixXd::NullaryExpr(
      size, size, [&](Eigen::Index row, Eigen::Index column) { return correlation[std::abs(row - column)]; });
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(matrix, Eigen::EigenvaluesOnly);
  for (const double value : solver.eigenvalues()) {
    if (value > 1e-6) eigenvalues_.push_back(value);
  }
}

double NoiseSum::mean() const { return copies_ * std::accumulate(eigenvalues_.begin(), eigenvalues_.end(), 0.0); }

double NoiseSum::variance_over_mean() const {
  return copies_ * std::inner_product(eigenvalues_.begin(), eigenvalues_.end(), eigenvalues_.begin(), 0.0) / mean();
}

/// Lugannani and Rice's saddle-point formula, which is within a tenth of the probability however far out.
double NoiseSum::log_tail(double sum) const {
  if (sum <= 1.0001 * mean()) return std::log(0.5);
  // Newton's method on the reciprocal of the tilted mean, which is nearly straight, from the side where it converges.
  const double largest = eigenvalues_.back();
  double tilt = 1 / largest - std::min(copies_ / sum, 1 / largest);
  double variance = 0;
  for (int i = 0; i < 50; ++i) {
    double tilted_mean = 0;
    variance = 0;
    for (const double value : eigenvalues_) {
      const double tilted = value / (1 - tilt * value);
      tilted_mean += copies_ * tilted;
      variance += copies_ * tilted * tilted;
    }
    if (std::abs(tilted_mean / sum - 1) < 1e-10) break;
    tilt -= (tilted_mean - sum) / variance * tilted_mean / sum;
  }
  double exponent = tilt * sum;
  for (const double value : eigenvalues_) exponent += copies_ * std::log1p(-tilt * value);
  const double w = std::sqrt(2 * exponent);
  const double density = 1 / std::sqrt(2 * std::numbers::pi);
  const double mills = w < 30 ? std::erfc(w / std::numbers::sqrt2) / 2 * std::exp(exponent) / density : 1 / w;
  return std::log(density * (mills - 1 / w + 1 / (tilt * std::sqrt(variance)))) - exponent;
}

double NoiseSum::threshold(double log_p, double estimate_variance) const {
  const double sigma = std::sqrt(estimate_variance);
  return solve_falling(mean(), [&](double sum) {
    // Averages over a log-normal estimate. It is the low ones that matter.
    constexpr double kStep = 0.5;
    double ratio = 0;
    for (int i = -20; i <= 8; ++i) {
      const double z = i * kStep;
      ratio += std::exp(log_tail(sum * std::exp(sigma * z - estimate_variance / 2)) - z * z / 2 - log_p);
    }
    return std::log(std::clamp(ratio, 1e-300, 1e300) * kStep / std::sqrt(2 * std::numbers::pi));
  });
}

}  // namespace dechirp
