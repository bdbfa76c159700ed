#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <zmq.hpp>

namespace dechirp {

struct LinkEvent {
  /// One of ZMQ_EVENT_*.
  std::uint16_t kind = 0;
  /// The descriptor of a connection that came or went, or the code of a failed handshake.
  std::int32_t value = 0;

  [[nodiscard]] bool is_arrival() const { return kind == ZMQ_EVENT_CONNECTED || kind == ZMQ_EVENT_ACCEPTED; }
};

/// ZeroMQ schedules its next call at once after a connection that the peer closed. After one that broke the protocol
/// it never calls again, and says nothing. This long without a word is taken for the latter.
inline constexpr std::chrono::milliseconds kRedialSilence{750};

/// What befalls a socket's connections, which ZeroMQ tells in no other way. A socket can have one.
class Monitor {
 public:
  /// Call before `socket` binds or connects.
  Monitor(zmq::context_t& context, zmq::socket_t& socket);
  ~Monitor() { close(); }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  /// Never waits.
  std::optional<LinkEvent> next();
  /// Readable while an event waits.
  [[nodiscard]] zmq::socket_t& events() { return events_; }

  /// No more events come. Call one of these before the monitored socket closes, on the thread that uses it.
  void stop();
  void close();

 private:
  zmq::socket_ref monitored_;
  zmq::socket_t events_;
};

}  // namespace dechirp
