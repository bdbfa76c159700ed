#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

struct OpenClDevice {
  std::string platform;
  std::string name;
  std::string driver;
  bool is_gpu = false;
  std::uint32_t compute_units = 0;
  std::uint64_t global_memory_bytes = 0;
  std::uint64_t local_memory_bytes = 0;
};

/// The devices of all platforms, best first. Throws BackendError, saying why, if there is no driver or no device.
std::vector<OpenClDevice> opencl_devices();

struct OpenClOptions {
  /// Part of the device's name; empty takes the best.
  std::string device{};
  bool require_gpu = false;
};

/// Throws BackendError, saying why, if no device suits or a kernel fails to build.
std::unique_ptr<Backend> make_opencl_backend(const BackendPlan& plan, const OpenClOptions& options);

}  // namespace dechirp
