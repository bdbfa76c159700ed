#include "pipeline/planning/machine_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

namespace dechirp {

MemoryLimit machine_memory() {
  MemoryLimit least{static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
                    "this machine has"};
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || static_cast<double>(limit.rlim_cur) >= least.bytes) continue;
    least = {static_cast<double>(limit.rlim_cur), "this process's ulimit allows"};
  }
  return least;
}

}  // namespace dechirp
