#include "kernels/opencl/exciser.hpp"

namespace dechirp::opencl {
namespace {

/// Mirrors cl/excise.cl.
constexpr std::size_t kExcisionFloats = kMaxSegments + 7;
static_assert(kGroupSize == 2 * kProfileParts, "follow_level divides its work by this");

}  // namespace

Exciser::Exciser(Device& device, const BankPlan& bank, std::size_t most_items)
    : keep_noise_(device.kernel("keep_noise")),
      sum_segments_(device.kernel("sum_segments")),
      notch_(device.kernel("notch")),
      sum_blocks_(device.kernel("sum_blocks")),
      follow_level_(device.kernel("follow_level")),
      weigh_samples_(device.kernel("weigh_samples")),
      segment_bins_(device.upload(bank.excision.value().segment_bins)),
      signal_shape_(device.upload(bank.excision.value().signal_shape)),
      excisions_(device.allocate<float>(most_items * kExcisionFloats)),
      blocks_(device.allocate<cl_float4>(most_items * blocks_in(bank.length))) {}

void Exciser::keep_noise(const FrameJob& job, cl_mem origins, std::size_t items, const cl::Buffer& samples,
                         const cl::Buffer& history) {
  if (items > 0) keep_noise_({items}, job, origins, samples, history);
}

void Exciser::notch(const FrameJob& job, std::size_t items, std::uint32_t team, const cl::Buffer& bins,
                    const cl::Buffer& edges, const cl::Buffer& segment_share, const cl::Buffer& summary) {
  sum_segments_({items * divide_up(job.segments, kGroupSize / team)}, job, team, bins, edges, segment_bins_, summary,
                excisions_);
  notch_({items * job.parts}, job, bins, edges, segment_bins_, signal_shape_, segment_share, summary, excisions_);
}

void Exciser::weigh(const FrameJob& job, cl_mem origins, std::size_t items, const cl::Buffer& samples,
                    std::uint32_t first_item, const cl::Buffer& ring, const cl::Buffer& summary, cl_mem profiles) {
  if (job.impulse_reach == 0 && job.notches == 0) return;
  sum_blocks_({divide_up(items * blocks_in(job.length), kGroupSize)}, job, origins, static_cast<std::uint32_t>(items),
              samples, first_item, ring, summary, blocks_);
  follow_level_({items}, job, blocks_in_part(job.length), blocks_, summary, excisions_, profiles);
  weigh_samples_({items * job.parts}, job, samples, first_item, blocks_, excisions_);
}

}  // namespace dechirp::opencl
