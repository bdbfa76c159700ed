#include "io/packets/udp/socket.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/udp.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <system_error>

#include "config/hints.hpp"
#include "dechirp/error.hpp"

namespace dechirp::packets {
namespace {

unsigned interface_index(const std::string& name) {
  if (const unsigned index = if_nametoindex(name.c_str()); index != 0) return index;
  throw InputError(fmt::format("there is no network interface \"{}\".\n`ip link` lists them.", config::shown(name)));
}

}  // namespace

SocketAddress SocketAddress::of(const UdpAddress& address) {
  SocketAddress result;
  if (address.host.is_v4()) {
    sockaddr_in v4{};
    v4.sin_family = AF_INET;
    v4.sin_port = htons(address.port);
    std::memcpy(&v4.sin_addr, std::span(address.host.bytes).last(sizeof v4.sin_addr).data(), sizeof v4.sin_addr);
    std::memcpy(&result.storage, &v4, sizeof v4);
  } else {
    result.storage.sin6_family = AF_INET6;
    result.storage.sin6_port = htons(address.port);
    std::memcpy(&result.storage.sin6_addr, address.host.bytes.data(), sizeof result.storage.sin6_addr);
  }
  return result;
}

UdpAddress SocketAddress::address() const {
  UdpAddress result{.port = ntohs(storage.sin6_port)};
  if (storage.sin6_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &storage, sizeof v4);
    result.host = IpAddress::from_v4(&v4.sin_addr);
  } else {
    std::memcpy(result.host.bytes.data(), &storage.sin6_addr, sizeof storage.sin6_addr);
  }
  return result;
}

UdpSocket::UdpSocket(const UdpAddress& address)
    : address_(address), descriptor_(socket(address.host.is_v4() ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  expect(static_cast<bool>(descriptor_), "make a socket for");
}

UdpSocket UdpSocket::listen(const UdpAddress& address, const std::string& interface) {
  UdpSocket udp(address);
  SocketAddress local = SocketAddress::of(address);
  if (address.host.is_multicast()) {
    const bool is_v4 = address.host.is_v4();
    const int level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
    group_req request{};
    request.gr_interface = interface_index(interface);
    std::memcpy(&request.gr_group, &local.storage, local.size());
    if (!is_v4) local.storage.sin6_scope_id = request.gr_interface;
    // Other programs may listen to the group too, and what they join on other interfaces must not come here.
    udp.set(SOL_SOCKET, SO_REUSEADDR, 1);
    udp.set(level, is_v4 ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL, 0);
    if (!is_v4) udp.expect(udp.set(SOL_SOCKET, SO_BINDTOIFINDEX, request.gr_interface), "keep to one interface for");
    udp.expect(udp.set(level, MCAST_JOIN_GROUP, request), "join");
  }
  udp.set(SOL_SOCKET, SO_RXQ_OVFL, 1);
  udp.expect(bind(udp.descriptor(), local.get(), local.size()) == 0, "bind");
  return udp;
}

UdpSocket UdpSocket::connect(const UdpAddress& address, const std::string& interface) {
  UdpSocket udp(address);
  if (address.host.is_multicast()) {
    ip_mreqn request{};
    request.imr_ifindex = static_cast<int>(interface_index(interface));
    // Otherwise the kernel borrows another interface's address.
    if (interface == "lo") request.imr_address.s_addr = htonl(INADDR_LOOPBACK);
    udp.expect(address.host.is_v4() ? udp.set(IPPROTO_IP, IP_MULTICAST_IF, request)
                                    : udp.set(IPPROTO_IPV6, IPV6_MULTICAST_IF, request.imr_ifindex),
               "choose the interface for");
  }
  SocketAddress remote = SocketAddress::of(address);
  udp.expect(::connect(udp.descriptor(), remote.get(), remote.size()) == 0, "send to");
  return udp;
}

UdpAddress UdpSocket::local_address() const {
  SocketAddress local;
  socklen_t size = sizeof local.storage;
  expect(getsockname(descriptor(), local.get(), &size) == 0, "find the port of");
  return local.address();
}

std::size_t UdpSocket::enlarge_receive_buffer(std::size_t bytes) {
  const auto wanted = static_cast<int>(bytes);
  if (!set(SOL_SOCKET, SO_RCVBUFFORCE, wanted)) set(SOL_SOCKET, SO_RCVBUF, wanted);
  // The kernel adds as much again for its own records.
  return get(SOL_SOCKET, SO_RCVBUF) / 2;
}

void UdpSocket::accept_runs() { set(SOL_UDP, UDP_GRO, 1); }

/// A sandbox may accept any option, and heed none.
bool UdpSocket::can_send_runs() {
  constexpr int kAnySize = 1000;
  return set(SOL_UDP, UDP_SEGMENT, kAnySize) && get(SOL_UDP, UDP_SEGMENT) == kAnySize && set(SOL_UDP, UDP_SEGMENT, 0);
}

std::uint32_t UdpSocket::drops() const {
  std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof figures;
  getsockopt(descriptor(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures[SK_MEMINFO_DROPS];
}

int UdpSocket::get(int level, int option) const {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(descriptor(), level, option, &value, &size);
  return value;
}

void UdpSocket::expect(bool succeeded, const char* action) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot {} {}{}: {}.", action, kUdpScheme, address_.text(), cause));
}

}  // namespace dechirp::packets
