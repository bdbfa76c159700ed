#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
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
  /// Why it cannot run the kernels, or empty.
  std::string unfit{};
};

/// The devices of all platforms, best first and unfit last. Throws BackendError, saying why, if there is no driver or
/// no device.
std::vector<OpenClDevice> opencl_devices();

struct OpenClOptions {
  /// Part of the device's name; empty takes the best.
  std::string device{};
  /// A place in `opencl_devices`. If there is one so far down, it stands in for the name.
  std::optional<std::uint32_t> index{};
  bool require_gpu = false;
  /// How many streams use the device at once.
  std::uint32_t streams = 1;
  /// When the device was last seen to fail. What was set up on it before then is not used.
  std::chrono::steady_clock::time_point failed_at{};
  /// Keeps to the kernel variants of a device with this much local memory; 0 is no limit.
  std::uint64_t local_memory_bytes = 0;
  /// The size of each buffer that a bank works through, which sets how many rows a launch takes; 0 suits the device.
  std::uint64_t batch_bytes = 0;
  /// Conditions short frames in one kernel, which saves launches and takes longer to compile. By default on a GPU.
  std::optional<bool> merge_conditioning{};
  /// Builds rival kernel variants, and keeps the one that is timed the fastest. By default on a GPU.
  std::optional<bool> time_variants{};
};

/// The device that a back end with these options takes. Throws BackendError, saying why, if none suits.
OpenClDevice choose_opencl_device(const OpenClOptions& options);

/// Throws BackendError, saying why, if no device suits or a kernel fails to build.
std::unique_ptr<Backend> make_opencl_backend(const BackendPlan& plan, const OpenClOptions& options);

}  // namespace dechirp
