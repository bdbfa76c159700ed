#include "io/packets/udp/sender.hpp"

#include <netinet/udp.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace dechirp::packets {
namespace {

constexpr std::size_t kBatchDatagrams = 64;
constexpr std::size_t kMostRunBytes = 65'000;

/// Tells the kernel how to split a run.
struct SplitOrder {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(std::uint16_t))> control{};

  void attach(msghdr& header, std::uint16_t datagram_bytes) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* const order = CMSG_FIRSTHDR(&header);
    order->cmsg_level = SOL_UDP;
    order->cmsg_type = UDP_SEGMENT;
    order->cmsg_len = CMSG_LEN(sizeof datagram_bytes);
    std::memcpy(CMSG_DATA(order), &datagram_bytes, sizeof datagram_bytes);
  }
};

}  // namespace

UdpSender::UdpSender(const UdpAddress& destination, const std::string& interface)
    : socket_(UdpSocket::connect(destination, interface)), sends_runs_(socket_.can_send_runs()) {
  heads_.reserve(4 * kMaxDatagramBytes);
}

void UdpSender::add(Bytes head, Bytes tail) {
  if (pieces_.size() == 2 * kBatchDatagrams || heads_.size() + head.size() > heads_.capacity()) flush();
  pieces_.push_back({heads_.data() + heads_.size(), head.size()});
  pieces_.push_back({const_cast<std::byte*>(tail.data()), tail.size()});
  heads_.insert(heads_.end(), head.begin(), head.end());
}

void UdpSender::flush() {
  for (std::size_t sent = 0; 2 * sent < pieces_.size();) sent += send_from(sent);
  pieces_.clear();
  heads_.clear();
}

std::size_t UdpSender::datagram_bytes(std::size_t datagram) const {
  return pieces_[2 * datagram].iov_len + pieces_[2 * datagram + 1].iov_len;
}

std::size_t UdpSender::send_from(std::size_t first) {
  std::array<mmsghdr, kBatchDatagrams> messages{};
  std::array<SplitOrder, kBatchDatagrams> orders{};
  const std::size_t end = pieces_.size() / 2;
  std::size_t count = 0;
  for (std::size_t at = first; at < end; ++count) {
    const std::size_t bytes = datagram_bytes(at);
    std::size_t run = 1;
    while (sends_runs_ && at + run < end && datagram_bytes(at + run) == bytes && (run + 1) * bytes <= kMostRunBytes)
      ++run;
    msghdr& header = messages.at(count).msg_hdr;
    header.msg_iov = &pieces_[2 * at];
    header.msg_iovlen = 2 * run;
    if (run > 1) orders.at(count).attach(header, bytes);
    at += run;
  }

  const int sent = sendmmsg(socket_.descriptor(), messages.data(), count, 0);
  if (sent < 0 && errno == ECONNREFUSED) {
    // It is the answer to an earlier packet.
    was_refused_ = true;
  } else if (sent < 0 && messages[0].msg_hdr.msg_control != nullptr) {
    // A route cannot split runs without checksums in hardware, nor into packets that it must fragment.
    sends_runs_ = false;
  } else if (sent < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot send packets");
  }
  std::size_t datagrams = 0;
  for (int i = 0; i < sent; ++i) datagrams += messages.at(i).msg_hdr.msg_iovlen / 2;
  return datagrams;
}

}  // namespace dechirp::packets
