#include "io/zmq/connection_keeper.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <utility>

namespace dechirp {
namespace {

/// The kernel has no event for a send queue running empty.
constexpr int kPollMs = 2;

bool has_unread_bytes(int descriptor) {
  int unread = 0;
  pollfd hang_up{descriptor, 0, 0};
  return ioctl(descriptor, SIOCOUTQ, &unread) == 0 && unread > 0 && poll(&hang_up, 1, kPollMs) == 0;
}

}  // namespace

void ConnectionKeeper::see(LinkEvent event) {
  if (event.is_arrival()) connected_.insert(event.value);
  if (event.kind == ZMQ_EVENT_DISCONNECTED) connected_.erase(event.value);
}

void ConnectionKeeper::hold() {
  for (const int descriptor : connected_) {
    if (OwnedDescriptor copy{fcntl(descriptor, F_DUPFD_CLOEXEC, 0)}) held_.push_back(std::move(copy));
  }
}

bool ConnectionKeeper::wait_until_read(std::chrono::steady_clock::time_point deadline) const {
  for (const OwnedDescriptor& held : held_) {
    while (has_unread_bytes(held.get())) {
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
  }
  return true;
}

}  // namespace dechirp
