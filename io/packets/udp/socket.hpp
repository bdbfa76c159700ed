#pragma once

#include <netinet/in.h>

#include <string>

#include "config/ip_address.hpp"
#include "signal/descriptor.hpp"

namespace dechirp::packets {

/// Of a datagram, and of several that the kernel passes as one.
inline constexpr std::size_t kMaxDatagramBytes = 65536;

/// As system calls take it. It has room for either version.
struct SocketAddress {
  sockaddr_in6 storage{};

  static SocketAddress of(const UdpAddress& address);
  [[nodiscard]] UdpAddress address() const;
  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] socklen_t size() const { return storage.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof storage; }
};

/// Members throw InputError, with the address, for what the system refuses.
class UdpSocket {
 public:
  /// Binds `address`. If that is a multicast group, it takes the group's packets from `interface` alone.
  static UdpSocket listen(const UdpAddress& address, const std::string& interface);
  /// Packets to a multicast group leave by `interface`.
  static UdpSocket connect(const UdpAddress& address, const std::string& interface);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  [[nodiscard]] UdpAddress local_address() const;

  /// Goes beyond net.core.rmem_max if the process may. Returns how much was granted.
  std::size_t enlarge_receive_buffer(std::size_t bytes);
  /// Lets the kernel pass on a run of packets as one (GRO), where it can.
  void accept_runs();
  /// Whether the kernel can split such a run that is sent (GSO).
  bool can_send_runs();
  /// Packets that did not fit the buffer, modulo 2^32; 0 where the kernel does not say.
  [[nodiscard]] std::uint32_t drops() const;

 private:
  explicit UdpSocket(const UdpAddress& address);

  template <class T>
  bool set(int level, int option, const T& value) {
    return setsockopt(descriptor(), level, option, &value, sizeof value) == 0;
  }
  [[nodiscard]] int get(int level, int option) const;
  void expect(bool succeeded, const char* action) const;

  UdpAddress address_;
  OwnedDescriptor descriptor_;
};

}  // namespace dechirp::packets
