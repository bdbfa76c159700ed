#pragma once

#include "kernels/opencl/device.hpp"
#include "kernels/opencl/frame_job.hpp"
#include "kernels/plan.hpp"

namespace dechirp::opencl {

/// The launches of cl/excise.cl, for a job's items.
class Exciser {
 public:
  Exciser(Device& device, const BankPlan& bank, std::size_t most_items);

  /// Corrects the levels that a pulse has raised in an epoch's first frames, which are among the first `items`.
  void keep_noise(const FrameJob& job, cl_mem origins, std::size_t items, const cl::Buffer& samples,
                  const cl::Buffer& history);
  /// `bins` are as `flatten` leaves them for the inverse transform. A `team` sums each segment.
  void notch(const FrameJob& job, std::size_t items, std::uint32_t team, const cl::Buffer& bins,
             const cl::Buffer& edges, const cl::Buffer& segment_share, const cl::Buffer& summary);
  /// Limits impulses and follows the level, in the frames of `samples` from `first_item`. They were cut from `ring`.
  void weigh(const FrameJob& job, cl_mem origins, std::size_t items, const cl::Buffer& samples,
             std::uint32_t first_item, const cl::Buffer& ring, const cl::Buffer& summary, cl_mem profiles);

 private:
  Kernel keep_noise_;
  Kernel sum_segments_;
  Kernel notch_;
  Kernel sum_blocks_;
  Kernel follow_level_;
  Kernel weigh_samples_;
  cl::Buffer segment_bins_;
  cl::Buffer signal_shape_;
  cl::Buffer excisions_;
  cl::Buffer blocks_;
};

}  // namespace dechirp::opencl
