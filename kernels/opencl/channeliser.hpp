#pragma once

#include <optional>
#include <vector>

#include "kernels/opencl/front_end.hpp"
#include "kernels/opencl/library_fft.hpp"
#include "kernels/opencl/spectra_input.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp::opencl {

/// A bank's channeliser, and the rings of spectra that it fills. The device, the plan and the ring must outlive it.
class DeviceChanneliser {
 public:
  DeviceChanneliser(Device& device, const BackendPlan& plan, std::size_t bank, const Ring& input);

  /// One for each branch.
  [[nodiscard]] std::vector<const DeviceSpectra*> spectra() const;

  /// Runs each kernel once, on missing samples.
  void warm_up();
  /// After the job's samples have been unpacked.
  void enqueue(const Job& job);

 private:
  void make_blocks(const ChannelWork& work);
  void detect(const ChannelWork& work);
  void mark_missing(const ChannelWork& work);

  Device& device_;
  const Channeliser& plan_;
  std::size_t bank_;
  const Ring& input_;
  std::size_t inputs_;
  std::uint32_t ring_spectra_;
  std::size_t row_count_;
  /// The blocks that are transformed at a time.
  std::size_t batch_;
  cl::Buffer prototype_;
  cl::Buffer folded_;
  cl::Buffer rows_;
  std::vector<cl::Buffer> filters_;
  std::vector<DeviceSpectra> spectra_;
  std::optional<LibraryFft> fft_;
  Kernel fold_;
  Kernel arrange_;
  Kernel detect_;
  BlockCursor cursor_;
};

}  // namespace dechirp::opencl
