#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

/// Those that this process may run on, which a unit or a container can make fewer than the machine has.
std::uint32_t usable_cores();

/// The instruction set that this processor gets, such as "AVX2".
std::string simd_target();
/// All that it can run, fastest first.
std::vector<std::string> simd_targets();

struct SimdOptions {
  /// 0 means all cores.
  std::uint32_t threads = 0;
  /// One of simd_targets(); empty means the fastest.
  std::string target{};
};

std::unique_ptr<Backend> make_simd_backend(const BackendPlan& plan, const SimdOptions& options);

}  // namespace dechirp
