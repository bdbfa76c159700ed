#include "searches/range_doppler/ordered_cfar.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <numbers>

#include "signal/significance.hpp"
#include "signal/solve.hpp"

namespace dechirp::range_doppler {

/// The chance is the integral, over the statistic x, of its density times the chance that a cell exceeds ratio * x.
/// Against ln x that is one smooth hump, which Laplace's method integrates: to 1% from 16 references on.
double OrderedCfar::log_chance(double ratio) const {
  // Beyond this the chance is a power law.
  constexpr double kLargestRatio = 1e9;
  constexpr double kStep = 1e-3;
  constexpr int kBits = 12;
  const double k = rank;
  if (ratio > kLargestRatio) return log_chance(kLargestRatio) - k * powers * std::log(ratio / kLargestRatio);
  const auto depth = [&](double log_x) {
    const double x = std::exp(log_x);
    const double log_above = log_tail(powers, x);
    const double log_below =
        log_above < -0.1 ? std::log(-std::expm1(log_above)) : std::log(boost::math::gamma_p(powers, x));
    return x - powers * log_x - (k - 1) * log_below - (references - k) * log_above - log_tail(powers, ratio * x);
  };
  const auto [log_x, least] = boost::math::tools::brent_find_minima(depth, std::log(powers / std::max(ratio, 1.0)) - 2,
                                                                    std::log(2 * powers), kBits);
  const double curvature = (depth(log_x - kStep) - 2 * least + depth(log_x + kStep)) / (kStep * kStep);
  const double log_scale = boost::math::lgamma(references + 1.0) - boost::math::lgamma(k) -
                           boost::math::lgamma(references - k + 1) - boost::math::lgamma(powers);
  return std::min(log_scale - least + std::log(2 * std::numbers::pi / curvature) / 2, 0.0);
}

double OrderedCfar::ratio_at(double log_p) const {
  constexpr double kHighestRatio = 1e30;
  return solve_falling(1, [&](double ratio) { return ratio > kHighestRatio ? -1 : log_chance(ratio) - log_p; });
}

double OrderedCfar::level(double probability) const {
  const auto tail = [&](double share) {
    return probability - boost::math::ibeta(1.0 * rank, references - rank + 1.0, std::min(share, 1.0));
  };
  return boost::math::gamma_p_inv(powers, solve_falling(1e-3, tail)) / powers;
}

}  // namespace dechirp::range_doppler
