#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <type_traits>
#include <utility>

// Work that enters a driver may never return, so its thread is never joined.
namespace dechirp {

inline std::atomic<int> background_threads{0};

/// A program must then leave without running static destructors, which such a thread may be using or blocking.
inline bool background_work_remains() { return background_threads > 0; }

/// Runs `work` on a thread of its own. Dropping the future waits for nothing.
template <class Work>
std::future<std::invoke_result_t<Work&>> in_background(Work work) {
  std::packaged_task<std::invoke_result_t<Work&>()> task(std::move(work));
  auto result = task.get_future();
  ++background_threads;
  std::thread([task = std::move(task)]() mutable {
    task();
    task = {};
    --background_threads;
  }).detach();
  return result;
}

/// Destroys `thing` in the background.
template <class Thing>
std::future<void> discard(Thing thing) {
  return in_background([thing = std::move(thing)]() mutable { const Thing last_owner = std::move(thing); });
}

template <class Result>
bool is_ready(const std::future<Result>& result, std::chrono::microseconds patience = {}) {
  return result.wait_for(patience) == std::future_status::ready;
}

}  // namespace dechirp
