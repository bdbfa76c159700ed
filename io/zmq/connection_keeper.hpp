#pragma once

#include <chrono>
#include <set>
#include <vector>

#include "io/zmq/monitor.hpp"
#include "signal/descriptor.hpp"

namespace dechirp {

/// Keeps a sender's connections open until the receiver has read them dry.
///
/// ZeroMQ's linger ends once the kernel has the bytes. If an ipc connection closes while the receiver's queue is full,
/// the receiver takes the hang-up for an error and discards whatever it had not yet read.
class ConnectionKeeper {
 public:
  void see(LinkEvent event);
  /// Call just before closing the socket, having shown it every event.
  void hold();
  /// Returns whether every held connection was read dry, or closed by its receiver, in time.
  [[nodiscard]] bool wait_until_read(std::chrono::steady_clock::time_point deadline) const;

 private:
  /// ZeroMQ's descriptors, and our duplicates of them.
  std::set<int> connected_;
  std::vector<OwnedDescriptor> held_;
};

}  // namespace dechirp
