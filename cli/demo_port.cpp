#include "cli/demo_port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

namespace dechirp {

DemoPort::DemoPort(std::uint16_t preferred) {
  if (claim(preferred) || claim(0)) return;
  throw std::system_error(errno, std::generic_category(), "cannot find a port on 127.0.0.1 for the live page");
}

/// A reusable TCP socket that is bound but not listening admits the child, and keeps the kernel from lending the port
/// to others. It would admit a second demo too, which is what the UDP socket on the preferred port keeps out.
bool DemoPort::claim(std::uint16_t port) {
  tcp_ = OwnedDescriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  udp_ = OwnedDescriptor(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  const bool claimed = setsockopt(tcp_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                       bind(tcp_.get(), name, size) == 0 && bind(udp_.get(), name, size) == 0 &&
                       getsockname(tcp_.get(), name, &size) == 0;
  number_ = ntohs(address.sin_port);
  return claimed;
}

}  // namespace dechirp
