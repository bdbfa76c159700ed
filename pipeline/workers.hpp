#pragma once

#include <algorithm>
#include <chrono>
#include <future>
#include <list>
#include <mutex>
#include <type_traits>
#include <utility>

namespace dechirp {

template <class Result>
bool is_ready(const std::future<Result>& result, std::chrono::microseconds patience = {}) {
  return result.wait_for(patience) == std::future_status::ready;
}

/// Threads for work that is slow, or that enters a driver and may never return. All are joined when this ends, so
/// whoever owns it decides how long to wait for a hung driver.
class Workers {
 public:
  ~Workers() {
    // A thread may start another as it ends.
    while (!take_threads().empty()) continue;
  }

  /// Runs `work` on a thread of its own. Dropping the future waits for nothing. Any thread may call it.
  template <class Work>
  std::future<std::invoke_result_t<Work&>> run(Work work) {
    std::packaged_task<std::invoke_result_t<Work&>()> task(std::move(work));
    auto result = task.get_future();
    const std::lock_guard lock(mutex_);
    threads_.remove_if(is_over);
    threads_.push_back(
        std::async(std::launch::async, [task = std::move(task)]() mutable { std::exchange(task, {})(); }));
    return result;
  }

  /// Destroys `thing` on a thread of its own.
  template <class Thing>
  std::future<void> discard(Thing thing) {
    return run([thing = std::move(thing)]() mutable { const Thing last_owner = std::move(thing); });
  }

  [[nodiscard]] bool busy() const {
    const std::lock_guard lock(mutex_);
    return !std::ranges::all_of(threads_, is_over);
  }

 private:
  static bool is_over(const std::future<void>& thread) { return is_ready(thread); }
  std::list<std::future<void>> take_threads() {
    const std::lock_guard lock(mutex_);
    return std::exchange(threads_, {});
  }

  mutable std::mutex mutex_;
  /// The end of each joins its thread.
  std::list<std::future<void>> threads_;
};

}  // namespace dechirp
