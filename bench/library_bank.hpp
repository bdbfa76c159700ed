#pragma once

#include <string>

#include "bench/workload.hpp"

namespace dechirp::bench {

struct LibraryResult {
  std::string device;
  double gsamples_per_s = 0;
};

/// Runs the program of that name from beside this one: for the CPU back end, on the same threads. Throws runtime_error
/// if it is absent, fails, or cannot do the workload.
LibraryResult run_library_bank(const std::string& name, const Workload& workload, const ComputeSettings& compute,
                               double seconds);

}  // namespace dechirp::bench
