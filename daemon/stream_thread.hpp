#pragma once

#include <atomic>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/stream_loop.hpp"

namespace dechirp {

/// Runs a stream on a thread of its own, so that it delays no other. One other thread calls this, and no member but
/// the destructor waits.
class StreamThread {
 public:
  using Clock = StreamLoop::Clock;
  enum class State { starting, running, ended };

  /// `on_news` is called on its thread when it has a status that should not wait: after an `end`, or a failure.
  StreamThread(Settings settings, Outlets& outlets, Trace* trace, std::function<void()> on_news);
  /// Waits until it has drained.
  ~StreamThread();

  /// Runs it on the stream's thread, unless the stream ends first.
  void post(std::function<void(StreamLoop&)> task);
  /// Has it search all that it has taken in, and end.
  void leave() { io_.stop(); }
  /// The same, in the time that the service has to exit.
  void stop() {
    hurried_ = true;
    leave();
  }
  /// Has it renew its status. The result is not valid if it cannot, or has yet to answer the last request.
  std::shared_future<void> ask_for_status();
  /// The latest. It is not healthy if the stream has failed, or has long left a request unanswered.
  [[nodiscard]] Status status() const;

  [[nodiscard]] State state() const;
  /// What ended it, or null.
  [[nodiscard]] std::exception_ptr failure() const;
  /// Whether it got as far as to take samples.
  [[nodiscard]] bool has_run() const;

  /// Those that it was last given.
  std::shared_ptr<const Settings> settings;

 private:
  void run(const std::shared_ptr<const Settings>& first, Outlets& outlets, Trace* trace);
  void keep(Status status, State state);

  std::function<void()> on_news_;
  boost::asio::io_context io_{1};
  /// Only its own thread uses it.
  StreamLoop* loop_ = nullptr;
  std::shared_future<void> answer_;
  Clock::time_point asked_at_;
  std::atomic<bool> hurried_ = false;

  mutable std::mutex mutex_;
  State state_ = State::starting;
  bool has_run_ = false;
  Status status_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace dechirp
