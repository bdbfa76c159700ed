#include "signal/significance.hpp"

#include <boost/math/special_functions/gamma.hpp>
#include <cmath>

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

}  // namespace dechirp
