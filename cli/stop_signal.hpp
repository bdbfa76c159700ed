#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <thread>

namespace dechirp {

/// Waits for SIGTERM or SIGINT on a thread of its own, so that no call is ever interrupted. If this object still
/// lives 1.9 s after the signal, the process exits with status 1.
///
/// Make it before any other thread: they inherit the signal mask that it sets.
class StopSignal {
 public:
  /// `on_stop` runs on that thread.
  explicit StopSignal(std::function<void()> on_stop = [] {});
  ~StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;

  [[nodiscard]] const std::atomic<bool>& raised() const { return raised_; }

 private:
  std::atomic<bool> raised_ = false;
  std::promise<void> finished_;
  std::thread thread_;
};

}  // namespace dechirp
