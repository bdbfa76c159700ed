#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "kernels/opencl/chain.hpp"
#include "kernels/opencl/tree_search.hpp"
#include "kernels/operations/line_bank.hpp"

namespace dechirp::opencl {

/// A job's summary holds its count of peaks, and from this word on its LineFrames.
inline constexpr std::uint32_t kFirstFrameWord = 1;

/// Makes a bank's planes from its spectra.
class PlaneMaker {
 public:
  using Search = std::function<void(const PlaneStretch&)>;

  virtual ~PlaneMaker() = default;
  /// For a job that has frames, or restarts. It writes their reports, and has all their cells of every plane searched.
  /// `in_epoch` is the number of its first frame.
  virtual void enqueue(const BankJob& job, std::int64_t in_epoch, const cl::Buffer& summary, const Search& search) = 0;
};

/// There is one of these for each sort of plane.
std::unique_ptr<PlaneMaker> make_plane_maker(const RunningBaseline& plane, const DeviceChainSetup& setup);
std::unique_ptr<PlaneMaker> make_plane_maker(const SmoothBandpass& plane, const DeviceChainSetup& setup);

/// A bank of lines, from its rings of spectra to its peaks.
class DeviceLineBank final : public DeviceChain {
 public:
  explicit DeviceLineBank(const DeviceChainSetup& setup);

  void enqueue(const BankJob& job, std::size_t slot) override;
  void read(std::size_t slot, const cl::CommandQueue& queue) override;
  bool read_more_peaks(std::size_t slot, const cl::CommandQueue& queue, cl::Event& done) override;
  const ChainResults& take(std::size_t slot) override;

 private:
  struct Slot {
    std::uint32_t frames = 0;
    /// Where each tree's monitor starts in the summary, and where the last ends.
    std::vector<std::uint32_t> monitor_words;
    cl::Buffer summary;
    cl::Buffer peaks;
    HostMemory host_summary;
    HostMemory first_peaks;
  };

  void lay_out(Slot& slot, std::uint32_t frames) const;
  [[nodiscard]] static std::uint32_t peaks_found(const Slot& slot);

  const BankPlan& plan_;
  const LineBank& lines_;
  const cl::CommandQueue& queue_;
  std::unique_ptr<PlaneMaker> planes_;
  DeviceTreeSearch trees_;
  /// A job has so many blocks, and keeps so many peaks.
  std::uint64_t blocks_ = 0;
  std::uint32_t room_ = 0;
  HostMemory all_peaks_;
  std::array<Slot, Backend::kSlots> slots_;
  LineResults results_;
};

}  // namespace dechirp::opencl
