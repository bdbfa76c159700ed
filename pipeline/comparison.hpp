#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

// `compute.compare`. Each search gets a probe: a bank with a sample of its trials, which returns its rows. About once a
// second the live back end runs one frame through a probe, and a thread repeats that from the same bytes on the CPU.
namespace dechirp {

/// What the comparisons have found since start-up. Any thread may use it.
class ComparisonLog {
 public:
  struct Totals {
    std::uint64_t frames = 0;
    /// The largest difference in one cell, over the strongest cell of its frame.
    double max_error = 0;
    /// What one CPU thread searched, and how long it took.
    double trial_samples = 0;
    double seconds = 0;
  };

  void add(const Totals& more);
  [[nodiscard]] Totals totals() const;

 private:
  mutable std::mutex mutex_;
  Totals totals_;
};

/// The plan, followed by a probe for each of its searches.
BackendPlan with_probes(BackendPlan plan);

/// A back end for `plan`, which runs on `live`, one for with_probes(plan). If it `enforces`, two
/// failed comparisons in a row are a BackendError.
std::unique_ptr<Backend> make_comparing_backend(std::unique_ptr<Backend> live, const BackendPlan& plan,
                                                std::shared_ptr<ComparisonLog> log, bool enforces);

}  // namespace dechirp
