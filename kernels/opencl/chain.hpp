#pragma once

#include <memory>
#include <vector>

#include "kernels/opencl/front_end.hpp"
#include "kernels/opencl/spectra_input.hpp"
#include "kernels/operations/chain.hpp"

namespace dechirp::opencl {

/// A chain on a device. A job calls its members in this order.
class DeviceChain {
 public:
  virtual ~DeviceChain() = default;

  virtual void enqueue(const BankJob& job, std::size_t slot) = 0;
  /// Starts to read its results, which the next job's kernels must leave alone.
  virtual void read(std::size_t slot, const cl::CommandQueue& queue) = 0;
  /// Once those have come, starts to read any further peaks, and returns whether there are any.
  virtual bool read_more_peaks(std::size_t /*slot*/, const cl::CommandQueue& /*queue*/, cl::Event& /*done*/) {
    return false;
  }
  /// Ends the slot's job, once every read is done. Throws BackendError for results that cannot be right.
  virtual const ChainResults& take(std::size_t slot) = 0;
};

/// What its members refer to must outlive the chain.
struct DeviceChainSetup {
  Device& device;
  const InputPlan& input;
  const BankPlan& bank;
  /// For a chain that reads spectra, one for each branch.
  std::vector<const DeviceSpectra*> spectra;
  /// For any other. A missing sample is NaN.
  const Ring& voltages;
};

std::unique_ptr<DeviceChain> make_device_chain(const DeviceChainSetup& setup);

}  // namespace dechirp::opencl
