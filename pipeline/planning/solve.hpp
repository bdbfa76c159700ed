#pragma once

namespace dechirp {

/// Where a falling function reaches 0, at or above the positive `least`, to a millionth.
template <class Function>
double solve_falling(double least, Function function) {
  double low = least;
  double high = 2 * least;
  while (function(high) > 0) {
    low = high;
    high *= 2;
  }
  while (high - low > 1e-6 * low) {
    const double middle = (low + high) / 2;
    (function(middle) > 0 ? low : high) = middle;
  }
  return high;
}

}  // namespace dechirp
