#include "io/zmq/connections.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

namespace dechirp {
namespace {

bool descriptor_is(int descriptor, short condition) {
  pollfd item{descriptor, condition, 0};
  return poll(&item, 1, 0) > 0;
}

}  // namespace

/// To enlarge the table of descriptors of a process with threads, Linux pauses the caller for many milliseconds. A
/// connection could come and go meanwhile, so the table, which never shrinks, is enlarged now.
Connections::Connections() {
  constexpr rlim_t kRoom = 4096;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const OwnedDescriptor any(eventfd(0, EFD_CLOEXEC));
  const OwnedDescriptor last(fcntl(any.get(), F_DUPFD_CLOEXEC, static_cast<int>(std::min(limit.rlim_cur, kRoom) - 1)));
}

std::optional<Connections::Departure> Connections::see(LinkEvent event) {
  switch (event.kind) {
    case ZMQ_EVENT_CONNECTED:
    case ZMQ_EVENT_ACCEPTED:
      remove(event.value);
      open_.push_back(
          {.descriptor = event.value, .duplicate = OwnedDescriptor(fcntl(event.value, F_DUPFD_CLOEXEC, 0))});
      break;
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
      greet_newest();
      break;
    case ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL:
    case ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL:
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
      if (!failure_) failure_ = event;
      break;
    case ZMQ_EVENT_DISCONNECTED:
      return remove(event.value);
    default:
      break;
  }
  return std::nullopt;
}

void Connections::caught_up() {
  for (Connection& connection : open_) connection.certain = static_cast<bool>(connection.duplicate);
}

void Connections::note_stalls() {
  for (Connection& connection : open_) {
    const bool stalled = connection.certain && !descriptor_is(connection.duplicate.get(), POLLOUT);
    connection.stalled_rounds = stalled ? connection.stalled_rounds + 1 : 0;
  }
}

int Connections::cut_most_stalled() {
  int longest = 0;
  for (const Connection& connection : open_) longest = std::max(longest, connection.stalled_rounds);
  // Any peer's buffer may be full once, in the middle of a large message.
  const int least = std::max(2, longest / 2);
  int cut = 0;
  for (const Connection& connection : open_) {
    if (connection.stalled_rounds >= least && shutdown(connection.duplicate.get(), SHUT_RDWR) == 0) ++cut;
  }
  return cut;
}

Connections::Departure Connections::remove(int descriptor) {
  const auto found = std::ranges::find(open_, descriptor, &Connection::descriptor);
  if (found == open_.end()) return {};
  const Connection connection = std::move(*found);
  open_.erase(found);

  Departure departure{.unseen = !connection.certain, .failure = std::exchange(failure_, std::nullopt)};
  departure.in_handshake = departure.failure || !connection.greeted;
  if (departure.failure && connection.greeted) greet_newest();
  if (int unread = 0; connection.certain && ioctl(connection.duplicate.get(), FIONREAD, &unread) == 0) {
    departure.cut = !descriptor_is(connection.duplicate.get(), POLLRDHUP);
    departure.unread_bytes = unread;
  }
  return departure;
}

/// A handshake's event does not say whose it was. If this picks the wrong one, that one's failure passes the mark on.
void Connections::greet_newest() {
  const auto newest = std::find_if(open_.rbegin(), open_.rend(), [](const Connection& one) { return !one.greeted; });
  if (newest != open_.rend()) newest->greeted = true;
}

}  // namespace dechirp
