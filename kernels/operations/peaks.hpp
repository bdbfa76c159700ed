#pragma once

#include <cstdint>

namespace dechirp {

/// A sliding sum of `width` cells. Its positions, or windows, start every max(1, width / 2) cells. See
/// kernels/host/peak_finder.hpp.
struct Boxcar {
  std::uint32_t width = 1;
  /// A window is above threshold if its sum is at least this.
  float threshold = 0;
  /// The largest mean of one side's reference cells that is still plain noise.
  float quiet_reference = 0;

  bool operator==(const Boxcar&) const = default;
};

inline constexpr std::uint32_t kMaxRowPeaks = 32;

}  // namespace dechirp
