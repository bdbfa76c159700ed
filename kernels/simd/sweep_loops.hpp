#pragma once

#include "kernels/host/sweep_loops.hpp"

namespace dechirp::simd {

/// For the best instruction set that this processor has.
SweepLoops sweep_loops();

}  // namespace dechirp::simd
