#include "net/connection_keeper.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "net/socket.hpp"

namespace dechirp {
namespace {

constexpr const char* kMonitorEndpoint = "inproc://connections";
/// The kernel has no event for a send queue running empty.
constexpr int kPollMs = 2;

bool has_unread_bytes(int descriptor) {
  int unread = 0;
  pollfd hang_up{descriptor, 0, 0};
  return ioctl(descriptor, SIOCOUTQ, &unread) == 0 && unread > 0 && poll(&hang_up, 1, kPollMs) == 0;
}

}  // namespace

ConnectionKeeper::ConnectionKeeper(zmq::context_t& context, zmq::socket_t& socket)
    : monitored_(socket), events_(make_socket(context, zmq::socket_type::pair)) {
  constexpr int kEvents = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED;
  if (zmq_socket_monitor(socket.handle(), kMonitorEndpoint, kEvents) != 0) throw zmq::error_t();
  events_.connect(kMonitorEndpoint);
}

ConnectionKeeper::~ConnectionKeeper() {
  stop_following();
  for (const int descriptor : held_) close(descriptor);
}

void ConnectionKeeper::update() {
  std::vector<zmq::message_t> parts;
  while (receive_parts(events_, parts, 1, zmq::recv_flags::dontwait)) {
    std::uint16_t event = 0;
    std::int32_t descriptor = 0;
    std::memcpy(&event, parts.front().data(), sizeof event);
    std::memcpy(&descriptor, parts.front().data<char>() + sizeof event, sizeof descriptor);
    if (event == ZMQ_EVENT_DISCONNECTED) {
      connected_.erase(descriptor);
    } else {
      connected_.insert(descriptor);
    }
  }
}

void ConnectionKeeper::hold() {
  update();
  for (const int descriptor : connected_) {
    if (const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0); copy >= 0) held_.push_back(copy);
  }
  stop_following();
}

bool ConnectionKeeper::wait_until_read(std::chrono::steady_clock::time_point deadline) const {
  for (const int descriptor : held_) {
    while (has_unread_bytes(descriptor)) {
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
  }
  return true;
}

/// A monitor whose reader has gone would block ZeroMQ's thread at its next event.
void ConnectionKeeper::stop_following() {
  if (!events_) return;
  zmq_socket_monitor(monitored_.handle(), nullptr, 0);
  events_.close();
}

}  // namespace dechirp
