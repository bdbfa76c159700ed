#pragma once

#include <optional>

#include "kernels/opencl/exciser.hpp"
#include "kernels/opencl/front_end.hpp"
#include "kernels/opencl/kernel_variant.hpp"
#include "kernels/opencl/summary.hpp"

namespace dechirp::opencl {

/// Everything that one bank does to its frames before their trials: it cuts them from a ring, conditions and excises
/// them. The results are samples, without the window; or, for phase filters, conjugated spectra times a carrier.
class FrameMaker {
 public:
  /// What it borrows from its bank.
  struct Parts {
    const Ring& source;
    /// Of Factor::plain; needed with conditioning, and for phase filters.
    KernelVariant* transform;
    cl_mem window;
    /// [bin], for phase filters only.
    cl_mem carrier;
    bool even_first;
  };

  FrameMaker(Device& device, const BankPlan& bank, std::uint32_t channels, const Parts& parts, SummaryLayout& layout);

  /// Whether it can unpack that many samples on its way, sooner than a launch of their own would.
  [[nodiscard]] bool can_unpack(const BankJob& job, std::uint32_t samples) const;
  /// Unpacks `packed`, if that has samples. Puts the frames of the parts, which each have some, into `frames` from
  /// `first_frame`, as [frame][channel][point]. `profiles` is null unless the bank returns them.
  void enqueue(std::span<const BankPart> parts, std::size_t slot, const Packed& packed, const cl::Buffer& frames,
               std::uint32_t first_frame, const cl::Buffer& summary, cl_mem profiles);
  void forget_noise(std::uint32_t stream) { next_frames_[stream].frames_before = 0; }
  [[nodiscard]] std::span<const FrameReport> reports(const std::byte* summary, std::uint32_t frames) const {
    return summary_values<FrameReport>(summary, job_.reports_at, std::size_t{frames} * job_.channels);
  }

 private:
  void prepare_conditioning(Device& device, const Conditioning& plan, std::size_t summary_words);
  std::optional<Kernel> checked_single_kernel(const Device& device, std::size_t summary_words);
  /// Tells the kernels where each frame comes from, and returns how many there are.
  std::uint32_t locate(std::span<const BankPart> parts, std::size_t slot);
  void launch_single_kernel(Kernel& kernel, std::size_t items, std::uint32_t halves, const Packed& packed,
                            const cl::Buffer& ring, const cl::Buffer& frames, const cl::Buffer& summary);
  void condition_in_stages(std::size_t items, const cl::Buffer& frames, const cl::Buffer& summary, cl_mem profiles);
  void cut(std::size_t items, const cl::Buffer& out, std::uint32_t first_item, const cl::Buffer& summary);

  const BankPlan& bank_;
  Parts parts_;
  FrameJob job_{};
  /// By stream.
  std::vector<Origin> next_frames_;
  LaunchList<Origin> origin_list_;
  /// Null if the job has one part.
  cl_mem origins_ = nullptr;
  /// The job's frames up to the last that is among the first of its epoch.
  std::uint32_t young_frames_ = 0;
  std::optional<Kernel> condition_;
  std::optional<Exciser> exciser_;
  Kernel cut_;
  Kernel blank_by_kurtosis_;
  Kernel measure_levels_;
  Kernel flatten_;
  Kernel arrange_;
  cl::Buffer partial_sums_;
  cl::Buffer history_;
  /// [item][point]: what goes into a transform, and what comes out of the forward one.
  cl::Buffer staged_;
  cl::Buffer spectra_;
  cl::Buffer edges_;
  cl::Buffer places_;
  cl::Buffer segment_share_;
};

}  // namespace dechirp::opencl
