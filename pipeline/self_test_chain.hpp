#pragma once

#include <chrono>

#include "kernels/backend.hpp"

namespace dechirp {

/// The self-test of one bank of lines. A frame is too much for the reference, so a device is compared with the SIMD
/// back end, and that is taken on trust.
void self_test_chain(Backend& backend, const BackendPlan& plan, std::size_t bank, std::chrono::milliseconds patience);

}  // namespace dechirp
