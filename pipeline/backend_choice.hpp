#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "kernels/backend.hpp"
#include "pipeline/comparison.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/workers.hpp"

namespace dechirp {

using Searches = std::shared_ptr<const std::vector<SearchPlan>>;

/// A back end, and what it was built for.
struct Compute {
  enum class Place { host, gpu, other_device };

  /// With the centre frequency that the searches were planned for.
  std::shared_ptr<const Settings> settings{};
  Searches searches{};
  BackendPlan plan{};
  std::unique_ptr<Backend> backend{};
  Place place = Place::host;
  /// Why the CPU stands in for a device that is there; empty if it does not.
  std::string device_failure{};
};

struct BuildOrder {
  std::shared_ptr<const Settings> settings;
  /// Null if they are yet to be planned.
  Searches searches{};
  Workers* workers = nullptr;
  std::shared_ptr<ComparisonLog> comparisons{};
  /// Stands for the OpenCL device if it is set.
  std::function<std::unique_ptr<Backend>(const BackendPlan&)> make_device{};
  /// If it is not empty, the device is not tried.
  std::string device_failure{};
  /// The device's failure is thrown, whatever the settings say.
  bool device_only = false;
  /// The device has been seen, so its absence is a failure.
  bool had_device = false;
  std::chrono::steady_clock::time_point device_failed_at{};

  [[nodiscard]] bool tries_device() const {
    using enum ComputeSettings::Backend;
    return device_failure.empty() && (settings->compute.backend == automatic || settings->compute.backend == opencl);
  }
};

/// Builds the back end that the settings ask for, and tests each of its kernels. If "auto" finds no GPU, or a device
/// fails and may be stood in for, it logs why and takes the CPU. Throws InputError for an impossible plan, and
/// BackendError if there is no back end to be had.
Compute start_backend(const BuildOrder& order);

}  // namespace dechirp
