#pragma once

#include <chrono>
#include <set>
#include <vector>
#include <zmq.hpp>

namespace dechirp {

/// Keeps a sender's connections open until the receiver has read them dry.
///
/// ZeroMQ's linger ends once the kernel has the bytes. If an ipc connection closes while the receiver's queue is full,
/// the receiver takes the hang-up for an error and discards whatever it had not yet read.
class ConnectionKeeper {
 public:
  /// Call before `socket` binds or connects.
  ConnectionKeeper(zmq::context_t& context, zmq::socket_t& socket);
  ~ConnectionKeeper();
  ConnectionKeeper(const ConnectionKeeper&) = delete;
  ConnectionKeeper& operator=(const ConnectionKeeper&) = delete;

  /// Follows connections as they come and go. Call it now and then.
  void update();
  /// Call just before closing the socket.
  void hold();
  /// Returns whether every held connection was read dry, or closed by its receiver, in time.
  [[nodiscard]] bool wait_until_read(std::chrono::steady_clock::time_point deadline) const;

 private:
  void stop_following();

  zmq::socket_ref monitored_;
  zmq::socket_t events_;
  /// ZeroMQ's descriptors, and our duplicates of them.
  std::set<int> connected_;
  std::vector<int> held_;
};

}  // namespace dechirp
