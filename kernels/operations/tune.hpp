#pragma once

#include <cstdint>
#include <vector>

#include "kernels/operations/needs.hpp"
#include "signal/turns.hpp"

namespace dechirp {

/// y[m] = sum over j of taps[j] x[n] unwind(shift n), with n = m decimation + j - taps.size() / 2.
/// y[m] is missing if any of those x is.
struct Tuner {
  std::uint32_t decimation = 1;
  Turns shift = 0;
  /// An odd number of them.
  std::vector<float> taps{};

  [[nodiscard]] Needs needs(const Geometry& geometry) const;
  bool operator==(const Tuner&) const = default;
};

}  // namespace dechirp
