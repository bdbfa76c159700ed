#pragma once

#include <cstdint>

namespace dechirp {

/// Windows of `width` cells start every max(1, width / 2) cells. See kernels/host/peak_finder.hpp.
struct Boxcar {
  std::uint32_t width = 1;
  /// The least sum of a window that is above threshold.
  float threshold = 0;
  /// The largest mean cell in a reference window that is still plain noise.
  float quiet_reference = 0;
};

inline constexpr std::uint32_t kMaxRowPeaks = 32;

}  // namespace dechirp
