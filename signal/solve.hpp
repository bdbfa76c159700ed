#pragma once

#include <boost/math/tools/toms748_solve.hpp>

namespace dechirp {

/// Where a falling function reaches 0, at or above the positive `least`, to a millionth.
template <class Function>
double solve_falling(double least, Function function) {
  if (!(function(least) > 0)) return least;
  std::uintmax_t most_steps = 2000;
  const boost::math::tools::eps_tolerance<double> bits(24);
  return boost::math::tools::bracket_and_solve_root(function, least, 2.0, false, bits, most_steps).second;
}

}  // namespace dechirp
