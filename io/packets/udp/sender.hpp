#pragma once

#include <vector>

#include "io/packets/packet.hpp"
#include "io/packets/udp/socket.hpp"

namespace dechirp::packets {

/// Sends datagrams in batches, and where the kernel can split them, in runs. Members throw if the system refuses.
class UdpSender {
 public:
  UdpSender(const UdpAddress& destination, const std::string& interface);

  /// The datagram is `head`, which is copied, and then `tail`, which must last until `flush`.
  void add(Bytes head, Bytes tail = {});
  void flush();

  [[nodiscard]] bool sends_runs() const { return sends_runs_; }
  /// Whether the other host has ever answered that nothing listens at the port.
  [[nodiscard]] bool was_refused() const { return was_refused_; }

 private:
  /// Returns how many went.
  std::size_t send_from(std::size_t first);
  [[nodiscard]] std::size_t datagram_bytes(std::size_t datagram) const;

  UdpSocket socket_;
  bool sends_runs_;
  bool was_refused_ = false;
  /// Never grows, so that it can be pointed into.
  std::vector<std::byte> heads_;
  /// [datagram][head, tail]
  std::vector<iovec> pieces_;
};

}  // namespace dechirp::packets
