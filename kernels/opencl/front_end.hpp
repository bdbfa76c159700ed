#pragma once

#include <vector>

#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

/// The latest samples, as [channel][position & mask].
struct Ring {
  cl::Buffer samples;
  std::uint32_t mask = 0;
};

/// Mirrors cl/unpack.cl.
struct UnpackJob {
  std::uint32_t component, sample_bytes, is_complex, channels;
  float q_sign;
  std::uint32_t ring_mask, position, samples;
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
  FrontEnd(Device& device, const BackendPlan& plan);

  /// `wire` is a whole number of 32-bit words.
  [[nodiscard]] Packed packed(const Job& job, const cl::Buffer& wire) const;
  /// Adds the count of clipped samples to the summary's first word.
  void unpack(const Packed& packed, const cl::Buffer& summary);
  /// A launch that touches no memory.
  void launch_idly();
  void tune(std::size_t bank, const BankJob& job);

  /// What a bank cuts its frames from.
  [[nodiscard]] const Ring& source(std::size_t bank) const {
    return plan_.banks[bank].tuner ? tuned_[bank].ring : input_;
  }

 private:
  struct Tuned {
    cl::Buffer taps;
    Ring ring;
  };

  const BackendPlan& plan_;
  Kernel unpack_;
  Kernel tune_;
  Ring input_;
  std::vector<Tuned> tuned_;
};

}  // namespace dechirp::opencl
