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
  /// The callbacks run on that thread. Without `on_hangup`, SIGHUP keeps its usual effect.
  explicit StopSignal(
      std::function<void()> on_stop = [] {}, std::function<void()> on_hangup = {});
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
