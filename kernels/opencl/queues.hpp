#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

/// Never waits. Throws cl::Error if its command failed.
bool is_complete(const cl::Event& event);

/// The events of one job, which tell its times if it ran on queues that profile.
struct JobEvents {
  bool timed = false;
  /// Of its last upload; null if it has none.
  cl::Event upload;
  cl::Event kernels_start;
  cl::Event kernels_end;
  /// The host's clock on either side of the call that made `kernels_start`.
  std::chrono::steady_clock::time_point before;
  std::chrono::steady_clock::time_point after;

  /// A driver may learn late that an event on another queue is complete.
  [[nodiscard]] bool are_complete() const;
};

/// Routes each job's commands. Behind another job, transfers take their own queues and overlap its kernels. A lone job
/// has nothing to overlap, and is quicker without the events between queues. Profiling slows every command on a
/// queue, so timed jobs have a set of queues to themselves.
class Queues {
 public:
  explicit Queues(Device& device);
  /// Transfers may still point into the slots, so this must end before they do.
  ~Queues();
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;

  /// A job calls these in order, with its kernels on the device's queue between the last two.
  void begin_job(bool alone, bool timed, JobEvents& events);
  void upload(const cl::Buffer& buffer, std::size_t offset, std::span<const std::byte> bytes, JobEvents& events);
  void begin_kernels(JobEvents& events);
  /// Returns the queue for the job's downloads.
  const cl::CommandQueue& end_kernels(JobEvents& events);

  /// A queue that never waits for kernels.
  [[nodiscard]] const cl::CommandQueue& prompt() const { return plain_.upload; }
  /// Of a job whose `events` and `done` are complete, if it was timed and the driver has a clock.
  std::optional<DeviceTimes> times(const JobEvents& events, const cl::Event& done);
  /// Some drivers set a queue up only at its first use. Moves one byte each way.
  void warm_up(const cl::Buffer& buffer, std::byte* host);

 private:
  struct Set {
    cl::CommandQueue upload;
    cl::CommandQueue compute;
    cl::CommandQueue download;
  };

  /// What `later` is given from now on waits for all that `earlier` has been given.
  void link(const cl::CommandQueue& earlier, const cl::CommandQueue& later);

  Device& device_;
  Set plain_;
  Set profiled_;
  const Set* current_ = &plain_;
  bool alone_ = true;
  bool has_uploaded_ = false;
  std::vector<cl::Event> link_{1};
  /// The host's clock less the device's.
  std::chrono::nanoseconds offset_{};
};

}  // namespace dechirp::opencl
