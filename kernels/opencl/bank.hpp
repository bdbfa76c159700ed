#pragma once

#include <array>
#include <memory>
#include <optional>

#include "kernels/opencl/frame_maker.hpp"
#include "kernels/opencl/peak_search.hpp"
#include "kernels/opencl/screener.hpp"
#include "kernels/opencl/trials.hpp"

namespace dechirp::opencl {

/// One bank, from its ring to its peaks or rows. The device, the plan and the ring must outlive it.
class Bank {
 public:
  Bank(Device& device, const BankPlan& plan, std::uint32_t channels, const Ring& source, SummaryLayout& layout);

  [[nodiscard]] const std::string& method() const { return variant_->traits().method; }

  /// As in FrameMaker.
  [[nodiscard]] bool can_unpack(const BankJob& job, std::uint32_t samples) const {
    return frame_maker_.can_unpack(job, samples);
  }
  void enqueue(const BankJob& job, const Packed& packed, std::size_t slot, const cl::Buffer& summary);
  /// Runs each kernel once, on a ring that is still empty, and leaves no trace.
  void warm_up(const cl::Buffer& summary);
  /// Starts to read the rows or profiles of a bank that returns them.
  void read_values(std::size_t slot, const cl::CommandQueue& queue);
  /// As in PeakSearch.
  bool read_more_peaks(std::size_t slot, const std::byte* summary, const cl::CommandQueue& queue, cl::Event& done) {
    return peak_search_ && peak_search_->read_more(slot, summary, queue, done);
  }
  /// Ends the slot's job, once every read is done. Throws BackendError for results that cannot be right.
  BankResults take(std::size_t slot, const std::byte* summary);

 private:
  struct Slot {
    std::uint32_t frames = 0;
    std::uint32_t spans = 0;
    /// Only a rehearsal has fewer than the bank has trials.
    std::uint32_t span_rows = 0;
    /// Its rows or its profiles, whichever the bank returns.
    cl::Buffer values{};
    HostMemory host_values{};
  };

  void restart(const Rehearsal* rehearsal);
  void search(std::uint32_t sources, std::uint32_t factors, std::size_t slot, const cl::Buffer& summary);
  void rehearse(const Rehearsal& rehearsal, std::size_t slot, const cl::Buffer& summary);
  /// Searches the rows on the screen's list, which holds at most that many.
  void confirm(std::uint32_t most_rows, std::size_t slot, const cl::Buffer& summary);
  /// Runs one batch, whose sources count from the job's first. Rows, if it returns them, go to `first_result` on.
  void launch(Batch batch, std::size_t first_result, std::size_t slot, const cl::Buffer& summary);
  void shift_and_transform(std::uint32_t first_source, std::uint32_t sources);
  [[nodiscard]] std::size_t frame_bytes() const { return std::size_t{channels_} * plan_.length * sizeof(Iq); }
  [[nodiscard]] std::size_t value_count(const Slot& slot) const {
    if (plan_.returns_profiles()) return std::size_t{slot.frames} * channels_ * kProfileParts;
    return plan_.returns_rows() ? std::size_t{slot.spans} * slot.span_rows * plan_.cells : 0;
  }

  const BankPlan& plan_;
  const cl::CommandQueue& queue_;
  std::uint32_t channels_;
  Task task_;
  /// A span's trials are [shift][factor]. Only matched filters have more than one shift, and each shift is a source.
  std::uint32_t shifts_;
  std::uint32_t factors_;
  VariantMaker variant_maker_;
  std::unique_ptr<KernelVariant> variant_;
  std::unique_ptr<KernelVariant> transform_;
  std::uint32_t batch_sources_ = 0;
  std::uint32_t batch_factors_ = 0;
  TrialTables tables_;
  FrameMaker frame_maker_;
  std::optional<PeakSearch> peak_search_;
  /// [frame][channel][point]: the frames of an unfinished span, and then the job's.
  cl::Buffer frames_;
  std::uint32_t held_frames_ = 0;
  std::optional<Screener> screener_;
  /// For matched filters, [source][frame][channel][point].
  Kernel shift_frames_;
  cl::Buffer shifted_;
  cl::Buffer shifted_spectra_;
  /// For a bank that returns rows: NaNs, which no row reaches.
  cl::Buffer no_thresholds_;
  std::array<Slot, Backend::kSlots> slots_;
};

}  // namespace dechirp::opencl
