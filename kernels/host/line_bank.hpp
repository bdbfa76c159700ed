#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/host/spectra_ring.hpp"
#include "kernels/host/tree_search.hpp"
#include "kernels/operations/line_bank.hpp"

namespace dechirp {

/// A bank of lines on the host. A job is a few steps, whose tasks threads may run at the same time. All of one job's
/// steps end before the next one's begin.
class HostLineBank {
 public:
  static constexpr std::size_t kSteps = 4;

  virtual ~HostLineBank() = default;

  /// While the job before may still be running.
  virtual void accept(std::size_t slot, const BankJob& job) = 0;
  [[nodiscard]] virtual std::size_t task_count(std::size_t slot, std::size_t step) const = 0;
  virtual void run_task(std::size_t slot, std::size_t step, std::size_t task, std::size_t thread) = 0;
  /// They last until the slot's next `accept`.
  virtual const LineResults& results(std::size_t slot) = 0;
  [[nodiscard]] virtual std::size_t memory_bytes() const = 0;
};

/// All must outlive the bank.
struct HostLineSetup {
  const BankPlan& bank;
  /// One for each branch.
  std::vector<const SpectraRing*> spectra;
  TreeKernels kernels;
  std::size_t threads = 1;
};

/// There is one of these for each sort of plane.
std::unique_ptr<HostLineBank> make_host_line_bank(const RunningBaseline& plane, const HostLineSetup& setup);
std::unique_ptr<HostLineBank> make_host_line_bank(const SmoothBandpass& plane, const HostLineSetup& setup);

inline std::unique_ptr<HostLineBank> make_host_line_bank(const HostLineSetup& setup) {
  return std::visit([&](const auto& plane) { return make_host_line_bank(plane, setup); }, setup.bank.lines->plane);
}

}  // namespace dechirp
