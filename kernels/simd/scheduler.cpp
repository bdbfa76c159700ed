#include "kernels/simd/scheduler.hpp"

#include <algorithm>

namespace dechirp::simd {
namespace {

/// Each thread takes about this many helpings of a step: enough to even out, and few enough to spare the lock.
constexpr std::size_t kHelpings = 16;

}  // namespace

Scheduler::Scheduler(SteppedWork& work, std::size_t steps, std::size_t threads, std::size_t shared_steps)
    : work_(work), steps_(steps), first_shared_step_(steps - shared_steps), thread_count_(threads) {
  try {
    for (std::size_t thread = 0; thread < threads; ++thread) threads_.emplace_back(&Scheduler::serve, this, thread);
  } catch (...) {
    stop();
    throw;
  }
}

Scheduler::~Scheduler() { stop(); }

void Scheduler::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  tasks_ready_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Scheduler::submit() {
  {
    const std::lock_guard lock(mutex_);
    ++submitted_;
    start_waiting_jobs();
  }
  tasks_ready_.notify_one();
}

bool Scheduler::collect(std::chrono::microseconds patience) {
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return failure_ || (collected_ < started_ && progress(collected_).step == steps_); };
  if (!job_finished_.wait_for(lock, patience, is_over)) return false;
  if (failure_) std::rethrow_exception(failure_);
  ++collected_;
  return true;
}

/// Passes over steps that have no tasks.
void Scheduler::begin_step(std::uint64_t job, std::size_t step) {
  std::size_t tasks = 0;
  while (step < steps_ && (tasks = work_.task_count(job % Backend::kSlots, step)) == 0) ++step;
  progress(job) = {.step = step, .tasks = tasks};
  if (step == steps_) job_finished_.notify_one();
}

void Scheduler::start_waiting_jobs() {
  while (started_ < submitted_ && (started_ == collected_ || progress(started_ - 1).step >= first_shared_step_)) {
    begin_step(started_++, 0);
  }
}

/// The earliest step goes first, and then the oldest job. The shared steps count as one.
std::optional<std::uint64_t> Scheduler::find_job() {
  std::optional<std::uint64_t> job;
  std::size_t earliest = steps_;
  for (std::uint64_t candidate = collected_; candidate < started_; ++candidate) {
    const Progress& state = progress(candidate);
    const std::size_t step = std::min(state.step, first_shared_step_);
    if (state.claimed == state.tasks || step >= earliest) continue;
    earliest = step;
    job = candidate;
  }
  return job;
}

void Scheduler::serve(std::size_t thread) {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const std::optional<std::uint64_t> found = find_job();
    if (!found) {
      tasks_ready_.wait(lock);
      continue;
    }
    const std::uint64_t job = *found;
    Progress& state = progress(job);
    const std::size_t step = state.step;
    const std::size_t first = state.claimed;
    const std::size_t helping = std::max<std::size_t>(1, state.tasks / (kHelpings * thread_count_));
    const std::size_t end = state.claimed = std::min(first + helping, state.tasks);
    const bool more_to_do = find_job().has_value();
    lock.unlock();
    // Each thread that finds work left over wakes two more, so a step of one task wakes nobody.
    for (int i = 0; more_to_do && i < 2; ++i) tasks_ready_.notify_one();
    try {
      for (std::size_t task = first; task < end; ++task) work_.run_task(job % Backend::kSlots, step, task, thread);
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      job_finished_.notify_one();
      return;
    }
    lock.lock();
    state.finished += end - first;
    if (state.finished < state.tasks) continue;
    begin_step(job, step + 1);
    start_waiting_jobs();
  }
}

}  // namespace dechirp::simd
