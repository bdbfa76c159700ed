#pragma once

#include <memory>
#include <vector>

#include "config/settings.hpp"
#include "kernels/backend.hpp"
#include "pipeline/comparison.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// A back end, and the plan that it was built from.
struct Compute {
  BackendPlan plan;
  std::unique_ptr<Backend> backend;
};

/// Builds the back end that the settings ask for and runs each of its kernels once. If "auto" finds no working GPU,
/// it logs why and takes the CPU. Throws BackendError if "opencl" finds no working device. What `compute.compare`
/// finds goes to `comparisons`, which must outlive the back end.
Compute start_backend(const Settings& settings, const std::vector<SearchPlan>& searches, ComparisonLog& comparisons);

}  // namespace dechirp
