#include "pipeline/planning/machine_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace dechirp {

MemoryLimit machine_memory(const std::filesystem::path& root) {
  MemoryLimit least{static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
                    "this machine has"};
  const auto lower_to = [&](double bytes, const char* imposed_by) {
    if (bytes < least.bytes) least = {bytes, imposed_by};
  };
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) lower_to(static_cast<double>(limit.rlim_cur), "this process's ulimit allows");
  }

  // Lines are NUMBER:CONTROLLERS:GROUP, with no controllers in version 2. Every group above limits it too, and in a
  // container only the topmost may be there.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, name;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, name);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const char* file = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& part : std::filesystem::path(name)) {
      folder /= part.relative_path();
      if (double bytes = 0; std::ifstream(folder / file) >> bytes)
        lower_to(bytes, "this process's control group allows");
    }
  }
  return least;
}

}  // namespace dechirp
