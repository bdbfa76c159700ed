#pragma once

#include <map>

#include "kernels/opencl/stream_jobs.hpp"

namespace dechirp::opencl {

/// The latest samples, as [stream][channel][position & mask].
struct Ring {
  cl::Buffer samples;
  std::uint32_t mask = 0;
  std::uint32_t streams = 1;
};

/// Mirrors cl/unpack.cl.
struct UnpackJob {
  std::uint32_t component, sample_bytes, is_complex, channels;
  float q_sign;
  std::uint32_t ring_mask, position, samples, stream, first_word;
};

/// What the kernels take a job's values for: the input's Component, or one more than the last if they are missing.
std::uint32_t component_of(const InputPlan& input, const Job& job);

/// A job's samples, on the device and still in their wire format.
struct Packed {
  UnpackJob job{};
  cl_mem wire = nullptr;
};

/// Unpacking and tuning, and the rings that they fill. The plan must outlive it.
class FrontEnd {
 public:
  FrontEnd(Device& device, const BackendPlan& plan, std::uint32_t streams);

  /// `wire` is a whole number of 32-bit words, and has the job's samples from `first_word`.
  [[nodiscard]] Packed packed(const StreamJob& job, const cl::Buffer& wire, std::uint32_t first_word) const;
  /// They share one `wire`. Adds each stream's count of clipped samples to its word at the start of the summary.
  void unpack(std::span<const Packed> all, std::size_t slot, const cl::Buffer& summary);
  /// A launch that touches no memory.
  void launch_idly();
  void tune(std::size_t bank, std::span<const BankPart> parts, std::size_t slot);

  /// What a bank cuts its frames from.
  [[nodiscard]] const Ring& source(std::size_t bank) const {
    return plan_.banks[bank].tuner ? tuned_.at(bank).ring : input_;
  }

 private:
  /// Mirrors cl/front_end.cl.
  struct TuneJob {
    std::int64_t first;
    std::uint32_t count, stream;
  };
  struct Tuned {
    cl::Buffer taps;
    Ring ring;
    LaunchList<TuneJob> jobs;
  };

  const BackendPlan& plan_;
  Kernel unpack_;
  Kernel tune_;
  Ring input_;
  LaunchList<UnpackJob> unpack_jobs_;
  /// By bank.
  std::map<std::size_t, Tuned> tuned_;
};

}  // namespace dechirp::opencl
