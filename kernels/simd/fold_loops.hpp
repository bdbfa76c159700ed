#pragma once

#include "kernels/host/fold_loops.hpp"
#include "kernels/simd/kernels.hpp"

namespace dechirp::simd {

/// For the instruction set of `kernels`, which must outlive them.
FoldLoops fold_loops(const Kernels& kernels);

}  // namespace dechirp::simd
