#include "io/zmq/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <system_error>

namespace dechirp {
namespace {

int attach_to_path(decltype(connect)* attach, const OwnedDescriptor& socket, const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.native().size() >= sizeof address.sun_path) return ENAMETOOLONG;
  std::ranges::copy(path.native(), std::begin(address.sun_path));
  return attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

OwnedDescriptor open_unix_socket() {
  OwnedDescriptor descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!descriptor) throw std::system_error(errno, std::generic_category(), "cannot open a socket");
  return descriptor;
}

int bind_to_path(const OwnedDescriptor& socket, const std::filesystem::path& path) {
  return attach_to_path(bind, socket, path);
}

int connect_to_path(const OwnedDescriptor& socket, const std::filesystem::path& path) {
  return attach_to_path(connect, socket, path);
}

Listening probe_unix_socket(const std::filesystem::path& path) {
  const int error = connect_to_path(open_unix_socket(), path);
  // Its queue may be full, or its socket of another type.
  if (error == 0 || error == EAGAIN || error == EPROTOTYPE) return Listening::open;
  return error == EACCES || error == EPERM ? Listening::forbidden : Listening::absent;
}

}  // namespace dechirp
