#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>

namespace dechirp {

/// A phase in units of 2^-64 turn. Sums and integer multiples wrap exactly, so large arguments lose no precision.
using Turns = std::uint64_t;

inline Turns to_turns(double turns) {
  const double nearest_zero = std::remainder(turns, 1.0);
  const auto magnitude = static_cast<Turns>(std::ldexp(std::abs(nearest_zero), 64));
  return nearest_zero < 0 ? -magnitude : magnitude;
}

/// exp(-2 pi i phase).
inline std::complex<double> unwind(Turns phase) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * std::ldexp(static_cast<double>(static_cast<std::int64_t>(phase)), -64));
}

}  // namespace dechirp
