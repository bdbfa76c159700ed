#pragma once

#include <optional>
#include <vector>

#include "kernels/opencl/front_end.hpp"
#include "kernels/opencl/library_fft.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp::opencl {

/// A bank's channeliser, and the rings of spectra that it fills. The device, the plan and the ring must outlive it.
class DeviceChanneliser {
 public:
  DeviceChanneliser(Device& device, const BackendPlan& plan, std::size_t bank, const Ring& input);

  /// For each branch, [position modulo ring_spectra][channel].
  [[nodiscard]] const std::vector<cl::Buffer>& spectra() const { return spectra_; }
  [[nodiscard]] std::size_t ring_spectra() const { return ring_spectra_; }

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
  std::size_t ring_spectra_;
  std::size_t row_count_;
  /// The blocks that are transformed at a time.
  std::size_t batch_;
  cl::Buffer prototype_;
  cl::Buffer folded_;
  cl::Buffer rows_;
  std::vector<cl::Buffer> filters_;
  std::vector<cl::Buffer> spectra_;
  std::optional<LibraryFft> fft_;
  Kernel fold_;
  Kernel arrange_;
  Kernel detect_;
  BlockCursor cursor_;
};

}  // namespace dechirp::opencl
