#pragma once

#include <vector>

#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

/// The latest samples, as [channel][position & mask].
struct Ring {
  cl::Buffer samples;
  std::uint32_t mask = 0;
};

/// Unpacking and tuning, and the rings that they fill. The plan must outlive it.
class FrontEnd {
 public:
  FrontEnd(Device& device, const BackendPlan& plan);

  /// Adds the count of clipped samples to the summary's first word.
  void unpack(const Job& job, const cl::Buffer& wire, const cl::Buffer& summary);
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
