#pragma once

#include <string>

namespace dechirp {

struct MemoryLimit {
  double bytes = 0;
  /// Completes "the 8 GB that ...".
  std::string imposed_by;
};

/// The least of the machine's memory and this process's resource limits.
MemoryLimit machine_memory();

}  // namespace dechirp
