#pragma once

#include <array>

#include "kernels/opencl/kernel_variant.hpp"
#include "kernels/opencl/summary.hpp"

namespace dechirp::opencl {

/// Takes the rows that a kernel variant has written and listed, and brings their peaks to the host.
class PeakSearch {
 public:
  /// No batch has more than `max_rows`.
  PeakSearch(Device& device, const BankPlan& bank, const Task& task, std::size_t max_rows, bool variant_tests_boxcars,
             SummaryLayout& layout);

  /// Holds nothing between calls of `enqueue`.
  [[nodiscard]] const cl::Buffer& rows() const { return rows_; }
  /// From now on takes the rehearsal's thresholds, or with none the bank's own.
  void rehearse(const std::shared_ptr<const Rehearsal>& rehearsal);
  /// Runs the variant, and then the peak rule. The batch starts at the row `first_row` of the job's [span][trial],
  /// unless its rows are listed.
  void enqueue(KernelVariant& variant, Batch batch, Operands operands, std::size_t first_row, std::size_t slot,
               const cl::Buffer& summary);
  /// Given a slot's summary, starts to read the peaks if they did not all fit there. Returns whether it did.
  bool read_more(std::size_t slot, const std::byte* summary, const cl::CommandQueue& queue, cl::Event& done);
  /// Ends the slot's job, once every read is done.
  std::span<const Peak> take(std::size_t slot, const std::byte* summary);
  /// The peaks of each span that its rows had no room for.
  SummaryCounts<std::uint64_t>& overflowed() { return overflowed_; }

 private:
  struct Thresholds {
    /// By level, for the boxcar test, and as the peak rule takes them.
    cl::Buffer levels;
    cl::Buffer boxcars;
  };
  struct Slot {
    cl::Buffer peaks;
    /// The count of peaks is never cleared.
    std::uint32_t peaks_before = 0;
  };

  [[nodiscard]] std::uint32_t peak_count(std::size_t slot, const std::byte* summary) const {
    return summary_values<std::uint32_t>(summary, count_at_, 1)[0] - slots_[slot].peaks_before;
  }
  [[nodiscard]] const Thresholds& thresholds() const { return rehearsing_ ? rehearsed_ : own_; }
  void test_boxcars(const Batch& batch, cl_mem wanted);

  const BankPlan& bank_;
  Task task_;
  bool needs_boxcar_test_;
  std::size_t max_groups_;
  std::uint32_t count_at_;
  SummaryCounts<std::uint64_t> overflowed_;
  std::uint32_t first_peaks_;
  std::uint32_t first_peaks_at_;
  std::size_t most_peaks_;
  std::uint32_t parity_ = 0;
  Kernel test_narrow_boxcars_;
  Kernel test_wide_boxcars_;
  Kernel find_peaks_;
  Thresholds own_;
  /// Kept when a rehearsal ends, so that nothing is released in service.
  Thresholds rehearsed_;
  std::shared_ptr<const Rehearsal> last_rehearsal_;
  bool rehearsing_ = false;
  cl::Buffer rows_;
  cl::Buffer row_list_;
  cl::Buffer chunk_sums_;
  cl::Buffer block_sums_;
  std::array<Slot, Backend::kSlots> slots_;
  /// Only the oldest job's results are ever looked at, so the slots share this.
  HostMemory all_peaks_;
};

}  // namespace dechirp::opencl
