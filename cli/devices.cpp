#include <fmt/core.h>

#include <thread>

#include "cli/commands.hpp"
#include "kernels/opencl/opencl.hpp"
#include "kernels/simd/simd.hpp"

namespace dechirp {
namespace {

int run_devices() {
  std::string automatic;
  try {
    std::size_t index = 0;
    for (const OpenClDevice& device : opencl_devices()) {
      fmt::print("opencl  {}\n        device = {}: {}, {} compute units, {} MiB, {} KiB local; {}, driver {}\n",
                 device.name, index++, device.is_gpu ? "GPU" : "not a GPU", device.compute_units,
                 device.global_memory_bytes >> 20, device.local_memory_bytes >> 10, device.platform, device.driver);
      if (!device.unfit.empty()) fmt::print("        passed over: {}\n", device.unfit);
      if (device.is_gpu && device.unfit.empty() && automatic.empty()) automatic = device.name;
    }
  } catch (const BackendError& error) {
    fmt::print("opencl  none: {}\n", error.what());
  }
  fmt::print("cpu     {}, {} threads\n\n", simd_target(), std::thread::hardware_concurrency());
  fmt::print("backend = \"auto\" takes {}.\n", automatic.empty() ? "cpu, as there is no GPU" : automatic);
  return kExitDone;
}

}  // namespace

void add_devices(Command& program) {
  program.subcommand("devices", "List what this machine can search on, best first").on_run(run_devices);
}

}  // namespace dechirp
