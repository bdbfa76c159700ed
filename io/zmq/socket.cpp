#include "io/zmq/socket.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>

#include "dechirp/error.hpp"
#include "io/zmq/unix_socket.hpp"

namespace dechirp {
namespace {

/// Binding an ipc endpoint deletes whatever is at its path, even the socket of a program that knows of no lock.
void protect_files(const std::string& endpoint) {
  const std::string path = ipc_path(endpoint);
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (!std::filesystem::exists(status)) return;
  if (!std::filesystem::is_socket(status)) {
    throw InputError(
        fmt::format("cannot bind {}: a file that is not a socket is there.\nChoose another path.", endpoint));
  }
  if (probe_unix_socket(path) != Listening::absent) fail_to_attach(endpoint, true, EADDRINUSE);
}

std::string_view remedy(int error) {
  switch (error) {
    case EADDRINUSE:
      return "Stop the program that has it, or choose another endpoint.";
    case ENODEV:
    case EADDRNOTAVAIL:
      return "Give one of this machine's addresses as a number, such as 127.0.0.1, not a host name.";
    case ENOENT:
      return "Create its folder first.";
    case ENAMETOOLONG:
      return "An ipc path holds at most 107 bytes.";
    case EACCES:
    case EROFS:
      return "Choose a port above 1023, or a folder that this user can write to.";
    default:
      return "Write it as tcp://ADDRESS:PORT or ipc://PATH.";
  }
}

}  // namespace

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, std::chrono::milliseconds linger) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, static_cast<int>(linger.count()));
  // A peer that loses power never hangs up. Unlike ZeroMQ's heartbeats, these probes are answered by the kernel.
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  socket.set(zmq::sockopt::tcp_keepalive_cnt, 4);
  return socket;
}

std::string ipc_path(const std::string& endpoint) {
  constexpr std::string_view kIpc = "ipc://";
  // The kernel guards abstract names itself, and ZeroMQ makes a new path for a wildcard.
  const bool is_file =
      endpoint.starts_with(kIpc) && !endpoint.starts_with("ipc://@") && !endpoint.starts_with("ipc://*");
  return is_file ? endpoint.substr(kIpc.size()) : "";
}

void attach(zmq::socket_t& socket, const std::string& endpoint, bool bind) {
  try {
    if (endpoint.starts_with("tcp://[")) socket.set(zmq::sockopt::ipv6, 1);
    if (bind) {
      protect_files(endpoint);
      // ZeroMQ looks up no name when it binds.
      constexpr std::string_view kNamed = "tcp://localhost:";
      socket.bind(endpoint.starts_with(kNamed) ? "tcp://127.0.0.1:" + endpoint.substr(kNamed.size()) : endpoint);
    } else {
      socket.connect(endpoint);
    }
  } catch (const zmq::error_t& error) {
    fail_to_attach(endpoint, bind, error.num());
  }
}

void fail_to_attach(const std::string& endpoint, bool bind, int error) {
  const std::string text =
      fmt::format("cannot {} {}: {}.\n{}", bind ? "bind" : "connect to", endpoint, zmq_strerror(error), remedy(error));
  if (error == EADDRINUSE) throw std::runtime_error(text);
  throw InputError(text);
}

bool has_message(zmq::socket_t& socket) { return (socket.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0; }

bool receive_parts(zmq::socket_t& socket, std::vector<zmq::message_t>& parts, std::size_t most, zmq::recv_flags flags) {
  parts.clear();
  for (bool more = true; more;) {
    zmq::message_t part;
    if (!socket.recv(part, flags)) return false;
    more = part.more();
    if (parts.size() < most) parts.push_back(std::move(part));
  }
  return true;
}

}  // namespace dechirp
