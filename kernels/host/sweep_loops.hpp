#pragma once

#include <cstddef>

#include "signal/iq.hpp"

namespace dechirp {

/// The inner loops of kernels/operations/sweep_map.hpp. Counts are multiples of kRun, and nothing need be aligned.
struct SweepLoops {
  static constexpr std::size_t kRun = 16;

  /// out[n] = in[n] * (taper[n] + late * (taper[n + 1] - taper[n])).
  void (*taper)(const Iq* in, const float* taper, float late, std::size_t count, Iq* out);
  /// values[n] *= coarse[n / kRun] * fine[n % kRun].
  void (*turn)(const Iq* coarse, const Iq* fine, std::size_t count, Iq* values);
  void (*multiply)(const Iq* factors, std::size_t count, Iq* values);
  /// Returns the largest of the sums.
  float (*add_powers)(const Iq* values, std::size_t count, float* sums);
};

SweepLoops plain_sweep_loops();

}  // namespace dechirp
