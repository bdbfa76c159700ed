#include "io/zmq/monitor.hpp"

#include <cstring>
#include <vector>

#include "io/zmq/socket.hpp"

namespace dechirp {

Monitor::Monitor(zmq::context_t& context, zmq::socket_t& socket)
    : monitored_(socket), events_(make_socket(context, zmq::socket_type::pair)) {
  constexpr const char* kEndpoint = "inproc://monitor";
  if (zmq_socket_monitor(socket.handle(), kEndpoint, ZMQ_EVENT_ALL & ~ZMQ_EVENT_MONITOR_STOPPED) != 0) {
    throw zmq::error_t();
  }
  // A full queue of events would block ZeroMQ's thread, and so would one whose reader has gone.
  events_.set(zmq::sockopt::rcvhwm, 0);
  events_.connect(kEndpoint);
}

std::optional<LinkEvent> Monitor::next() {
  std::vector<zmq::message_t> parts;
  if (!receive_parts(events_, parts, 1, zmq::recv_flags::dontwait)) return std::nullopt;
  LinkEvent event;
  std::memcpy(&event.kind, parts.front().data(), sizeof event.kind);
  std::memcpy(&event.value, parts.front().data<char>() + sizeof event.kind, sizeof event.value);
  return event;
}

void Monitor::stop() {
  if (monitored_) zmq_socket_monitor(monitored_.handle(), nullptr, 0);
  monitored_ = nullptr;
}

void Monitor::close() {
  stop();
  events_.close();
}

}  // namespace dechirp
