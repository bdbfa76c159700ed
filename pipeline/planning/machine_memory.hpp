#pragma once

#include <filesystem>
#include <string>

namespace dechirp {

struct MemoryLimit {
  double bytes = 0;
  /// Completes "the 8 GB that ...".
  std::string imposed_by;
};

/// The least of the machine's memory, the limits of this process's control groups, and its own resource limits.
/// `root` is where /proc and /sys are.
MemoryLimit machine_memory(const std::filesystem::path& root = "/");

}  // namespace dechirp
