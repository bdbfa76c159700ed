#pragma once

#include <string>
#include <vector>

#include "cli/bench/report.hpp"
#include "cli/bench/workload.hpp"

// Each adds its tables to a report, and lives in the file of that name.
namespace dechirp::bench {

/// A back end to time.
struct Contender {
  /// As `--backend` takes it: "opencl", "cpu-1" or "cpu".
  std::string name;
  ComputeSettings compute;

  [[nodiscard]] bool is_opencl() const { return compute.backend == ComputeSettings::Backend::opencl; }
};

/// Every workload on every contender and, if asked, on its library bank.
void side_by_side(Report& report, const std::vector<Workload>& workloads, const std::vector<Contender>& contenders,
                  double seconds, bool with_libraries);

}  // namespace dechirp::bench
