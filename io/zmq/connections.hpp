#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "io/zmq/monitor.hpp"
#include "signal/descriptor.hpp"

namespace dechirp {

/// Follows a socket's connections through duplicates of their descriptors, to learn and do what ZeroMQ cannot.
class Connections {
 public:
  /// How one ended. What could not be learnt is false or 0.
  struct Departure {
    bool in_handshake = false;
    /// It ended before it could be looked at, so the next two are unknown.
    bool unseen = false;
    /// The peer was still there, so it is ZeroMQ that hung up.
    bool cut = false;
    /// What had arrived, and is lost.
    std::size_t unread_bytes = 0;
    /// The event that told why a handshake failed.
    std::optional<LinkEvent> failure{};
  };

  /// Makes room for the duplicates.
  Connections();

  std::optional<Departure> see(LinkEvent event);
  /// Call whenever the monitor has no more events.
  void caught_up();

  [[nodiscard]] std::size_t count() const { return open_.size(); }

  /// Notes which peers are not reading. Call it a few times a second.
  void note_stalls();
  /// Hangs up on the peer that has been behind for longest, and on those that have been for half as long, since they
  /// hold the same messages. Returns how many there were.
  int cut_most_stalled();

 private:
  struct Connection {
    int descriptor = -1;
    OwnedDescriptor duplicate;
    /// Events come late. Until they have run dry, ZeroMQ may have closed the descriptor before it was duplicated.
    bool certain = false;
    bool greeted = false;
    int stalled_rounds = 0;
  };

  Departure remove(int descriptor);
  void greet_newest();

  /// Oldest first.
  std::vector<Connection> open_;
  std::optional<LinkEvent> failure_;
};

}  // namespace dechirp
