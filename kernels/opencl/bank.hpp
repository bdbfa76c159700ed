#pragma once

#include <array>
#include <memory>
#include <optional>

#include "kernels/opencl/frame_maker.hpp"
#include "kernels/opencl/peak_search.hpp"
#include "kernels/opencl/trials.hpp"

namespace dechirp::opencl {

/// One bank, from its ring to its peaks or rows. The device, the plan and the ring must outlive it.
class Bank {
 public:
  Bank(Device& device, const BankPlan& plan, std::uint32_t channels, const Ring& source, SummaryLayout& layout);

  [[nodiscard]] const std::string& method() const { return form_->traits().method; }

  /// As in FrameMaker.
  [[nodiscard]] bool can_unpack(const BankJob& job, std::uint32_t samples) const {
    return frame_maker_.can_unpack(job, samples);
  }
  void enqueue(const BankJob& job, const Packed& packed, std::size_t slot, const cl::Buffer& summary);
  /// Runs each kernel once, on a ring that is still empty, and leaves no trace.
  void warm_up(const cl::Buffer& summary);
  /// Starts to read the rows of a bank that returns them.
  void read_rows(std::size_t slot, const cl::CommandQueue& queue);
  /// As in PeakSearch.
  bool read_more_peaks(std::size_t slot, const std::byte* summary, const cl::CommandQueue& queue, cl::Event& done) {
    return peak_search_ && peak_search_->read_more(slot, summary, queue, done);
  }
  /// Ends the slot's job, once every read is done.
  BankResults take(std::size_t slot, const std::byte* summary);

 private:
  struct Slot {
    std::uint32_t frames = 0;
    std::uint32_t spans = 0;
    cl::Buffer rows;
    HostMemory host_rows;
  };

  void search(std::uint32_t sources, std::uint32_t variants, std::size_t slot, const cl::Buffer& summary);
  void shift_and_transform(std::uint32_t first_source, std::uint32_t sources);
  [[nodiscard]] std::size_t row_cells(std::uint32_t spans) const {
    return plan_.returns_rows() ? std::size_t{spans} * plan_.trial_count() * plan_.cells : 0;
  }

  const BankPlan& plan_;
  const cl::CommandQueue& queue_;
  std::uint32_t channels_;
  Task task_;
  /// A span's trials are [shift][variant]. Only replicas have more than one shift, and each shift is a source.
  std::uint32_t shifts_;
  std::uint32_t variants_;
  FormMaker form_maker_;
  std::unique_ptr<Form> form_;
  std::unique_ptr<Form> transform_;
  std::uint32_t batch_sources_ = 0;
  std::uint32_t batch_variants_ = 0;
  TrialTables tables_;
  FrameMaker frame_maker_;
  std::optional<PeakSearch> peak_search_;
  /// [frame][channel][point]: the frames of an unfinished span, and then the job's.
  cl::Buffer frames_;
  std::uint32_t held_frames_ = 0;
  /// For replicas, [source][frame][channel][point].
  Kernel shift_frames_;
  cl::Buffer shifted_;
  cl::Buffer shifted_spectra_;
  /// For a bank that returns rows: NaNs, which no row reaches.
  cl::Buffer no_thresholds_;
  std::array<Slot, Backend::kSlots> slots_;
};

}  // namespace dechirp::opencl
