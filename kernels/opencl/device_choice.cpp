#include "kernels/opencl/device_choice.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <mutex>
#include <tuple>

namespace dechirp::opencl {
namespace {

/// Why a device cannot run the kernels, or nothing.
std::string unfitness(const cl::Device& device) {
  constexpr std::size_t kLeastLocalKiB = 32;
  if (device.getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE) return "it is not available";
  if (device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE) return "its driver has no compiler";
  const std::string language = device.getInfo<CL_DEVICE_OPENCL_C_VERSION>();
  for (const char* old : {"OpenCL C 1.0", "OpenCL C 1.1"}) {
    if (language.starts_with(old)) return fmt::format("it has {}, and the kernels need 1.2", old);
  }
  if (const std::size_t most = device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(); most < kGroupSize) {
    return fmt::format("it runs work-groups of at most {}, and the kernels need {}", most, kGroupSize);
  }
  if (const std::size_t kib = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>() >> 10; kib < kLeastLocalKiB) {
    return fmt::format("it has {} KiB of local memory, and the kernels need {}", kib, kLeastLocalKiB);
  }
  return {};
}

Candidate inspect(const cl::Platform& platform, const cl::Device& device) {
  return {
      {.platform = platform.getInfo<CL_PLATFORM_NAME>(),
       .name = device.getInfo<CL_DEVICE_NAME>(),
       .driver = device.getInfo<CL_DRIVER_VERSION>(),
       .is_gpu = (device.getInfo<CL_DEVICE_TYPE>() & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU,
       .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
       .global_memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
       .local_memory_bytes = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(),
       .unfit = unfitness(device)},
      device};
}

/// Integrated GPUs count their compute units generously, so a card with its own memory comes first.
auto merit(const Candidate& candidate) {
  const cl::Device& device = candidate.device;
  return std::tuple(candidate.info.unfit.empty(), candidate.info.is_gpu,
                    device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE,
                    candidate.info.compute_units * device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>());
}

/// Some loaders cut this list of drivers up where it lies, which would hide all but the first from child processes.
cl_uint count_platforms() {
  static std::mutex environment_mutex;
  const std::lock_guard lock(environment_mutex);
  constexpr const char* kDrivers = "OCL_ICD_FILENAMES";
  const char* value = std::getenv(kDrivers);
  const std::string drivers = value != nullptr ? value : "";
  cl_uint count = 0;
  const cl_int status = clGetPlatformIDs(0, nullptr, &count);
  if (value != nullptr && drivers != value) setenv(kDrivers, drivers.c_str(), 1);
  return status == CL_SUCCESS ? count : 0;
}

struct Survey {
  /// Best first.
  std::vector<Candidate> candidates;
  /// Why a driver may have offered none, each after a semicolon.
  std::string remarks;
};

Survey survey() {
  if (count_platforms() == 0) throw BackendError("no OpenCL driver is installed");
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  Survey found;
  for (const cl::Platform& platform : platforms) {
    try {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) found.candidates.push_back(inspect(platform, device));
      if (devices.empty() && platform.getInfo<CL_PLATFORM_NAME>() == "rusticl") {
        found.remarks += "; rusticl offers a device only if RUSTICL_ENABLE names its driver, such as radeonsi";
      }
    } catch (const cl::Error& error) {
      found.remarks += "; " + describe(error);  // One broken driver must not hide the others' devices.
    }
  }
  if (found.candidates.empty()) throw BackendError("no OpenCL driver offers a device" + found.remarks);
  std::ranges::stable_sort(found.candidates, std::greater{}, merit);
  return found;
}

}  // namespace

Candidate choose(const OpenClOptions& options) {
  const Survey found = survey();
  if (options.index && *options.index < found.candidates.size()) {
    const Candidate& candidate = found.candidates[*options.index];
    if (candidate.info.unfit.empty()) return candidate;
    throw BackendError(fmt::format("OpenCL device {} cannot be used: {}", *options.index, candidate.info.unfit));
  }
  if (options.index && options.device.empty()) {
    throw BackendError(fmt::format("there is no OpenCL device {}: `dechirp devices` lists {}, counted from 0",
                                   *options.index, found.candidates.size()));
  }
  std::string names;
  for (const Candidate& candidate : found.candidates) {
    const OpenClDevice& info = candidate.info;
    const bool is_wanted = (info.is_gpu || !options.require_gpu) && info.name.find(options.device) != std::string::npos;
    if (is_wanted && info.unfit.empty()) return candidate;
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", info.name);
    if (!info.unfit.empty()) names += fmt::format(" (passed over: {})", info.unfit);
  }
  throw BackendError(fmt::format("there is no OpenCL {}{}, only {}{}", options.require_gpu ? "GPU" : "device",
                                 options.device.empty() ? "" : " with \"" + options.device + "\" in its name", names,
                                 found.remarks));
}

}  // namespace dechirp::opencl

std::vector<dechirp::OpenClDevice> dechirp::opencl_devices() {
  std::vector<OpenClDevice> devices;
  for (const auto& candidate : opencl::guarded(opencl::survey).candidates) devices.push_back(candidate.info);
  return devices;
}

dechirp::OpenClDevice dechirp::choose_opencl_device(const OpenClOptions& options) {
  return opencl::guarded([&] { return opencl::choose(options).info; });
}
