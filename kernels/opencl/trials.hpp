#pragma once

#include <vector>

#include "kernels/opencl/kernel_variant.hpp"

namespace dechirp::opencl {

/// A bank's trials as the kernels read them. See cl/trials.cl.
struct TrialTables {
  cl::Buffer table{};
  /// For quadratic phases with a window.
  cl::Buffer window{};
  /// For phase filters: the factor of each bin that all trials share.
  cl::Buffer carrier{};
  /// For matched filters.
  cl::Buffer dopplers{};
  cl::Buffer slides{};
};

Task task_of(const BankPlan& bank, std::uint32_t channels);
TrialTables upload_trials(Device& device, const BankPlan& bank, bool even_first);

}  // namespace dechirp::opencl
