#pragma once

#include <string>

#include "bench/workload.hpp"

namespace dechirp::bench {

struct LibraryResult {
  std::string device;
  double gsamples_per_s = 0;
};

/// Runs the program from beside this one that does a workload with cuFFT or, for the CPU back end, with FFTW on the
/// same threads. Throws runtime_error if it is absent or fails.
LibraryResult run_library_bank(const Workload& workload, const ComputeSettings& compute, double seconds);

}  // namespace dechirp::bench
