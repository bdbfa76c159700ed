#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "kernels/backend.hpp"

namespace dechirp::simd {

/// A job is a fixed series of steps, and a step is any number of tasks that may run at the same time.
class SteppedWork {
 public:
  virtual ~SteppedWork() = default;
  /// Called when the step before has finished.
  [[nodiscard]] virtual std::size_t task_count(std::size_t slot, std::size_t step) const = 0;
  virtual void run_task(std::size_t slot, std::size_t step, std::size_t task, std::size_t thread) = 0;
};

/// Runs jobs on threads that sleep when there is nothing to do. Jobs take the slots in turn, and one may start as soon
/// as the one before has reached its last `shared_steps`, so the early steps, which have few tasks, leave no thread
/// idle.
class Scheduler {
 public:
  Scheduler(SteppedWork& work, std::size_t steps, std::size_t threads, std::size_t shared_steps = 1);
  /// Finishes the tasks in hand and abandons the rest.
  ~Scheduler();

  /// The slot that the next `submit` starts. It, `submit` and `collect` are for one thread.
  [[nodiscard]] std::size_t next_slot() const { return submitted_ % Backend::kSlots; }
  [[nodiscard]] std::size_t oldest_slot() const { return collected_ % Backend::kSlots; }
  void submit();
  /// Frees the oldest slot, or returns false if its job outlasts `patience`. Rethrows what a task threw.
  bool collect(std::chrono::microseconds patience);

 private:
  struct Progress {
    std::size_t step = 0;
    std::size_t tasks = 0;
    std::size_t claimed = 0;
    std::size_t finished = 0;
  };

  Progress& progress(std::uint64_t job) { return jobs_[job % Backend::kSlots]; }
  void begin_step(std::uint64_t job, std::size_t step);
  void start_waiting_jobs();
  [[nodiscard]] std::optional<std::uint64_t> find_job();
  void serve(std::size_t thread);
  void stop();

  SteppedWork& work_;
  const std::size_t steps_;
  const std::size_t first_shared_step_;
  const std::size_t thread_count_;

  std::mutex mutex_;
  std::condition_variable tasks_ready_;
  std::condition_variable job_finished_;
  std::array<Progress, Backend::kSlots> jobs_{};
  std::uint64_t submitted_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t collected_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace dechirp::simd
