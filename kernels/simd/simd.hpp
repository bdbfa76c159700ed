#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

/// The instruction set that this processor gets, such as "AVX2".
std::string simd_target();

struct SimdOptions {
  /// 0 means all cores.
  std::uint32_t threads = 0;
};

std::unique_ptr<Backend> make_simd_backend(const BackendPlan& plan, const SimdOptions& options);

}  // namespace dechirp
