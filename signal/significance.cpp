#include "signal/significance.hpp"

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>

namespace dechirp {

double log_tail(double powers, double sum) {
  if (sum <= 0) return 0;
  const double tail = boost::math::gamma_q(powers, sum);
  if (tail > 1e-280) return std::log(tail);
  // Where Q underflows the sum is far above `powers`, and the asymptotic series converges.
  double series = 1;
  double term = 1;
  for (int k = 1; k < powers && term > 1e-16; ++k) series += term *= (powers - k) / sum;
  return (powers - 1) * std::log(sum) - sum - boost::math::lgamma(powers) + std::log(series);
}

double log_gaussian_tail(double sigma) { return log_tail(0.5, sigma * std::abs(sigma) / 2) - std::numbers::ln2; }

double gaussian_sigma(double log_chance) {
  constexpr double kUnderflows = -600;
  if (log_chance >= -std::numbers::ln2) return 0;
  if (log_chance > kUnderflows) return std::numbers::sqrt2 * boost::math::erfc_inv(2 * std::exp(log_chance));
  return std::sqrt(-2 * log_chance - std::log(-4 * std::numbers::pi * log_chance));
}

}  // namespace dechirp
