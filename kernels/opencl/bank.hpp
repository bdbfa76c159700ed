#pragma once

#include <array>
#include <memory>
#include <optional>

#include "kernels/opencl/frame_maker.hpp"
#include "kernels/opencl/frame_store.hpp"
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
  /// Whether it has room for them all at once. It has for any one, and a rehearsal must be alone.
  [[nodiscard]] bool has_room_for(std::span<const BankPart> parts) const;
  void enqueue(std::span<const BankPart> parts, const Packed& packed, std::size_t slot, const cl::Buffer& summary);
  /// Runs each kernel once, on a ring that is still empty, and leaves no trace.
  void warm_up(const cl::Buffer& summary);
  /// Starts to read the rows or profiles of a bank that returns them.
  void read_values(std::size_t slot, const cl::CommandQueue& queue);
  /// As in PeakSearch.
  bool read_more_peaks(std::size_t slot, const std::byte* summary, const cl::CommandQueue& queue, cl::Event& done) {
    return peak_search_ && peak_search_->read_more(slot, summary, queue, done);
  }
  /// Ends the slot's job, once every read is done, with the results of each part. They last until the next call. Throws
  /// BackendError for results that cannot be right.
  std::span<const BankResults> take(std::size_t slot, const std::byte* summary);

 private:
  struct Extent {
    std::uint32_t frames = 0;
    std::uint32_t spans = 0;
  };
  struct Slot {
    Extent whole{};
    std::vector<Extent> parts{};
    /// Only a rehearsal has fewer than the bank has trials.
    std::uint32_t span_rows = 0;
    /// Its rows or its profiles, whichever the bank returns.
    cl::Buffer values{};
    HostMemory host_values{};
  };

  void search(std::uint32_t sources, std::uint32_t factors, std::size_t slot, const cl::Buffer& summary);
  void rehearse(const Rehearsal& rehearsal, std::size_t slot, const cl::Buffer& summary);
  /// Searches the rows on the screen's list, which holds at most that many.
  void confirm(std::uint32_t most_rows, std::size_t slot, const cl::Buffer& summary);
  /// Runs one batch, whose sources count from the job's first. Rows, if it returns them, go to `first_result` on.
  void launch(Batch batch, std::size_t first_result, std::size_t slot, const cl::Buffer& summary);
  void shift_and_transform(std::uint32_t first_source, std::uint32_t sources);
  [[nodiscard]] std::size_t value_count(Extent extent, std::uint32_t span_rows) const {
    if (plan_.returns_profiles()) return std::size_t{extent.frames} * channels_ * kProfileParts;
    return plan_.returns_rows() ? std::size_t{extent.spans} * span_rows * plan_.cells : 0;
  }

  const BankPlan& plan_;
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
  FrameStore store_;
  std::optional<Screener> screener_;
  /// For matched filters, [source][frame][channel][point].
  Kernel shift_frames_;
  cl::Buffer shifted_;
  cl::Buffer shifted_spectra_;
  /// For a bank that returns rows: NaNs, which no row reaches.
  cl::Buffer no_thresholds_;
  std::array<Slot, Backend::kSlots> slots_;
  std::vector<BankPart> parts_with_frames_;
  /// For a job of several parts, by span.
  std::vector<Peak> sorted_peaks_;
  std::vector<BankResults> results_;
};

}  // namespace dechirp::opencl
