#pragma once

#include <array>
#include <map>
#include <optional>

#include "kernels/opencl/bank.hpp"
#include "kernels/opencl/chain.hpp"
#include "kernels/opencl/channeliser.hpp"
#include "kernels/opencl/queues.hpp"

namespace dechirp::opencl {

/// A plan's buffers and kernels on a device, for one stream or several. A round of launches serves at most one job of
/// each. Rounds run in order, up to Backend::kSlots at a time. Only a plan of coherent banks can have several streams.
class Launcher {
 public:
  /// `options.streams` counts this as one.
  Launcher(BackendPlan plan, const OpenClOptions& options, std::uint32_t streams = 1);

  // Any thread may call these.
  [[nodiscard]] const std::string& device() const { return device_.info().name; }
  [[nodiscard]] std::string method(std::size_t bank) const;
  [[nodiscard]] std::size_t memory_bytes() const { return device_.memory_bytes(); }
  /// The pinned memory for the samples of a stream's job of that number.
  [[nodiscard]] std::span<std::byte> slot(std::uint32_t stream, std::uint64_t job) const;

  [[nodiscard]] std::uint64_t launched() const { return launched_; }
  [[nodiscard]] std::size_t in_flight() const { return launched_ - collected_; }
  /// Whether one round can serve them all. It can any one.
  bool has_room_for(std::span<const StreamJob> jobs);
  void launch(std::span<const StreamJob> jobs);
  /// The results of each of the oldest round's jobs, or none if `patience` runs out first. They last until the next
  /// `launch` or `collect`.
  std::span<const JobResults> collect(std::chrono::microseconds patience);
  /// As Backend::keep_warm.
  void keep_warm() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  struct Served {
    std::uint32_t stream = 0;
    std::uint32_t samples = 0;
  };
  struct Round {
    cl::Buffer wire;
    cl::Buffer summary;
    HostMemory host_summary;
    std::vector<Served> served;
    JobEvents events;
    /// Of its last read so far.
    cl::Event done;
    bool reading_more = false;
    Clock::time_point spin_until;
  };

  [[nodiscard]] std::size_t wire_bytes(std::size_t samples) const { return samples * plan_.input.sample_bytes(); }
  [[nodiscard]] std::vector<const DeviceSpectra*> spectra_of(std::size_t bank) const;
  /// Lasts until the next call.
  std::span<const BankPart> parts_of(std::span<const StreamJob> jobs, std::size_t bank);
  void warm_up();
  void upload(std::span<const StreamJob> jobs, Round& round);
  [[nodiscard]] bool await(const Round& round, Clock::time_point start, std::chrono::microseconds patience) const;

  BackendPlan plan_;
  /// Many launchers have not a core each to spin on, and their rounds wait for one another.
  std::chrono::microseconds spin_time_;
  std::chrono::microseconds sleep_step_;
  Device device_;
  FrontEnd front_end_;
  SummaryLayout layout_;
  SummaryCounts<std::uint32_t> clipped_;
  std::optional<SpectraInput> powers_;
  /// By their places in the plan.
  std::map<std::size_t, Bank> banks_;
  std::map<std::size_t, DeviceChanneliser> channelisers_;
  std::map<std::size_t, std::unique_ptr<DeviceChain>> chains_;
  /// [stream][slot]
  std::vector<HostMemory> slots_;
  std::array<Round, Backend::kSlots> rounds_;
  cl::Buffer idle_upload_;
  HostMemory host_idle_upload_;
  Queues queues_;
  std::uint64_t launched_ = 0;
  std::uint64_t collected_ = 0;
  std::vector<Packed> packed_;
  std::vector<BankPart> parts_;
  std::vector<JobResults> results_;
};

}  // namespace dechirp::opencl
