#pragma once

#include <atomic>
#include <future>
#include <thread>
#include <type_traits>
#include <utility>

// Work that enters a driver may never return, so its thread is never joined.
namespace dechirp {

inline std::atomic<int> background_threads{0};

/// A program must then leave without running static destructors, which such a thread may be using or blocking.
inline bool background_work_remains() { return background_threads > 0; }

/// Runs `work` and destroys it on a thread of its own. Dropping the future waits for nothing, and leaves the result to
/// be destroyed there too.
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

}  // namespace dechirp
