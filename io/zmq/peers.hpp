#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>
#include <zmq.hpp>

namespace dechirp {

/// The far end of one connection.
struct Peer {
  /// "process 1234" over ipc, and "192.0.2.7:40312" over tcp.
  std::string name;
  /// If true, all that it sent is in the socket's queue. It may stay false after the connection has closed.
  std::function<bool()> has_left;
};

/// The name that the far end of this connection has for us. Empty if it has closed.
std::string own_peer_name(int descriptor);

/// Tells the connections of a socket apart, which ZeroMQ merges into one queue.
class Peers {
 public:
  explicit Peers(const std::string& endpoint) : is_ipc_(endpoint.starts_with("ipc://")) {}

  /// Who sent the message that starts with `part`. It is the same object for as long as anyone holds it.
  std::shared_ptr<const Peer> of(zmq::message_t& part);
  /// Whether the latest message took turns with another connection's.
  [[nodiscard]] bool took_turns() const { return took_turns_; }

 private:
  struct Known;

  bool is_ipc_;
  std::shared_ptr<Known> latest_;
  std::vector<std::weak_ptr<Known>> known_;
  bool took_turns_ = false;
};

}  // namespace dechirp
