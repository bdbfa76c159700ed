#pragma once

#include "kernels/host/spectra_ring.hpp"
#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

/// The latest spectra of powers, as floats [position modulo `spectra`][channel]. A missing value is NaN.
struct DeviceSpectra {
  cl::Buffer values;
  std::uint32_t spectra = 0;
  std::uint32_t channels = 0;

  [[nodiscard]] std::uint32_t place_of(std::int64_t position) const { return wrapped(position, spectra); }
};

/// Unpacks an input of powers into its ring. The plan must outlive it.
class SpectraInput {
 public:
  SpectraInput(Device& device, const BackendPlan& plan);

  void unpack(const Job& job, const cl::Buffer& wire);
  [[nodiscard]] const DeviceSpectra& ring() const { return ring_; }

 private:
  const InputPlan& input_;
  DeviceSpectra ring_;
  Kernel unpack_;
};

}  // namespace dechirp::opencl
