#pragma once

#include "daemon/socket_watch.hpp"

#include <atomic>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>

#include "daemon/control_server.hpp"
#include "daemon/input_reader.hpp"
#include "dumps/dumper.hpp"

namespace dechirp {

/// All of one stream, from its source to its outlet. One thread does everything, in turns: input, then the pipeline.
/// It sleeps when neither has work.
class StreamLoop {
 public:
  using Clock = Engine::Clock;
  using OnStatus = std::function<void(Status)>;

  /// Returns when the searches are ready. `on_end` gets a status once everything before an `end` has been published.
  StreamLoop(boost::asio::io_context& io, std::shared_ptr<const Settings> settings, Outlets& outlets, Trace* trace,
             OnStatus on_end);

  /// Call it a few times a second, and whenever subscriptions have changed.
  void tick();
  [[nodiscard]] Status status();
  /// One at a time. The answer comes from a later turn, so keep calling `tick` until then.
  void reload(std::shared_ptr<const Settings> settings, ControlAnswer answer);
  /// Of a reload that never reached the searches.
  void report_failed_reload(const std::string& why);
  void dump(const ControlRequest& request, const ControlAnswer& answer);
  /// Searches what has already arrived, and returns the last status. While `hurried`, only as far as the time allows.
  Status drain(const std::atomic<bool>& hurried);

 private:
  void wake();
  void turn();
  bool work();
  bool advance(std::chrono::microseconds patience);
  void follow_reload();
  void wake_at(boost::asio::steady_timer& timer, Clock::time_point time);
  void nap();
  [[nodiscard]] bool expects_block() const;

  boost::asio::io_context& io_;
  std::shared_ptr<const Settings> settings_;
  /// As it was at the start, which no reload changes.
  double history_s_;
  OnStatus on_end_;
  StreamOutlet outlet_;
  Engine pipeline_;
  /// Opened after the pipeline is ready, so that no backlog builds up while kernels compile.
  std::unique_ptr<LiveSource> source_;
  InputReader input_;
  SocketWatch input_watch_;
  boost::asio::steady_timer nap_timer_;
  boost::asio::steady_timer hold_timer_;
  /// What the pipeline is preparing, and who asked for it.
  std::shared_ptr<const Settings> building_;
  ControlAnswer reload_answer_;
  /// Last, since it may still answer a client as it ends.
  std::unique_ptr<Dumper> dumper_;

  bool busy_ = false;
  bool turn_posted_ = false;
};

}  // namespace dechirp
