#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <zmq.hpp>

#include "io/zmq/access.hpp"
#include "io/zmq/connections.hpp"
#include "io/zmq/ipc_lock.hpp"
#include "io/zmq/monitor.hpp"

namespace dechirp {

/// One of the service's sockets. A thread beside it admits clients by their keys and follows the connections, so the
/// data path pays for neither. It has a context of its own, since a context has room for one handler of keys.
class Port {
 public:
  /// What became of a sender's messages when its connection ended.
  enum class Loss { cut, unread };

  Port(PortRules rules, zmq::socket_type type, std::chrono::milliseconds linger = {});
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  /// Set the socket's options first.
  void open();
  [[nodiscard]] zmq::socket_t& socket() { return socket_; }

  /// As of a moment ago.
  [[nodiscard]] std::size_t connections() const { return connection_count_; }
  /// Each loss once.
  std::optional<Loss> take_loss();
  /// Connects again if ZeroMQ has given up, once the queue that this discards is empty.
  void redial_if_abandoned();
  /// While this is on, peers are cut off, the furthest behind first, which frees their queues.
  void shed_peers(bool on) { shed_wanted_.store(on, std::memory_order_relaxed); }

 private:
  using Clock = std::chrono::steady_clock;

  void serve();
  void answer_key_request();
  void follow_connections();
  void see_departure(const Connections::Departure& departure);
  void do_rounds();
  void warn_sparingly(const std::string& text);

  const PortRules rules_;
  const bool receives_;
  const std::chrono::milliseconds linger_;
  IpcLock lock_;
  zmq::context_t context_;
  zmq::socket_t socket_;
  zmq::socket_t stop_sender_;

  std::atomic<std::size_t> connection_count_ = 0;
  std::atomic<int> cuts_ = 0;
  std::atomic<int> unreads_ = 0;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> shed_wanted_ = false;

  /// The rest belongs to the thread.
  zmq::socket_t stop_receiver_;
  zmq::socket_t key_requests_;
  Monitor monitor_;
  Connections connections_;
  /// Of a socket that connects: when ZeroMQ's next call is overdue, and whether that would mean a lost message.
  std::optional<Clock::time_point> redial_due_;
  bool was_greeted_ = false;
  Clock::time_point next_round_;
  Clock::time_point next_shed_;
  Clock::time_point last_warned_;
  std::string last_warning_;
  std::thread thread_;
};

}  // namespace dechirp
