#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

// `compute.compare`. Each search gets a probe: a bank with a sample of its trials, which returns its rows. About once a
// second the live back end runs one frame through a probe, and a thread repeats that from the same bytes on the CPU.
// The thread also searches that frame at a larger sample of the trials, with no screen. If it finds a clear peak, a
// screened search must have found one about as strong. If not, the search's twin is tried: a bank with its trials and
// its screen, which conditions a frame just as the CPU does, so that nothing else can explain a miss.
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
    /// Frames in which the CPU found a peak that a screen must not lose, and those in which it did.
    std::uint64_t screen_checked = 0;
    std::uint64_t screen_missed = 0;
  };

  void add(const Totals& more);
  [[nodiscard]] Totals totals() const;

 private:
  mutable std::mutex mutex_;
  Totals totals_;
};

/// The plan, followed by a probe for each of its searches, and then a twin for each that has a screen.
BackendPlan with_probes(BackendPlan plan);

/// A back end for `plan`, which runs on `live`, one for with_probes(plan). If it `enforces`, two
/// failed comparisons in a row are a BackendError, as are three clear peaks in a row that a screen misses.
std::unique_ptr<Backend> make_comparing_backend(std::unique_ptr<Backend> live, const BackendPlan& plan,
                                                std::shared_ptr<ComparisonLog> log, bool enforces);

}  // namespace dechirp
