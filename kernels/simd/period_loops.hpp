#pragma once

#include <string_view>

#include "kernels/host/period_loops.hpp"

namespace dechirp::simd {

/// For one of `supported_kernels`.
PeriodLoops period_loops(std::string_view target);

}  // namespace dechirp::simd
