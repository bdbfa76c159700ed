#include <fmt/core.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <exception>
#include <utility>
#include <vector>

#include "io/packets/vdif.hpp"
#include "io/packets/vita49.hpp"
#include "io/recordings/late_library.hpp"
#include "io/recordings/readers/datagram_file.hpp"

namespace dechirp {
namespace capture {
namespace {

using packets::bit_field;
using packets::Bytes;

DECHIRP_LATE(pcap_library, pcap_fopen_offline);
DECHIRP_LATE(pcap_library, pcap_datalink);
DECHIRP_LATE(pcap_library, pcap_next_ex);
DECHIRP_LATE(pcap_library, pcap_geterr);
DECHIRP_LATE(pcap_library, pcap_close);

constexpr std::size_t kUdpHeaderBytes = 8;
constexpr std::size_t kMostIpBytes = 65535;
constexpr std::uint32_t kUdpProtocol = 17;

/// Big-endian, and 0 beyond the end.
std::uint32_t number_at(Bytes bytes, std::size_t at, std::size_t size) {
  return at + size <= bytes.size() ? packets::read_number(bytes.subspan(at, size), true) : 0;
}

/// As much of `size` bytes from `at` as there is.
Bytes slice(Bytes bytes, std::size_t at, std::size_t size = SIZE_MAX) {
  bytes = bytes.subspan(std::min(at, bytes.size()));
  return bytes.first(std::min(size, bytes.size()));
}

struct LinkLayer {
  int type;
  std::size_t header_bytes;
  /// Where it names the protocol as Ethernet does.
  std::optional<std::size_t> protocol_at{};
};

constexpr std::array kLinkLayers{LinkLayer{DLT_EN10MB, 14, 12},    LinkLayer{DLT_LINUX_SLL, 16, 14},
                                 LinkLayer{DLT_LINUX_SLL2, 20, 0}, LinkLayer{DLT_NULL, 4},
                                 LinkLayer{DLT_LOOP, 4},           LinkLayer{DLT_RAW, 0},
                                 LinkLayer{DLT_IPV4, 0},           LinkLayer{DLT_IPV6, 0}};

/// Nothing, if the frame holds another protocol.
Bytes ip_packet_in(Bytes frame, const LinkLayer& link) {
  Bytes rest = slice(frame, link.header_bytes);
  if (!link.protocol_at) return rest;
  std::uint32_t protocol = number_at(frame, *link.protocol_at, 2);
  // VLAN tags.
  for (; protocol == 0x8100 || protocol == 0x88a8; rest = slice(rest, 4)) protocol = number_at(rest, 2, 2);
  return protocol == 0x0800 || protocol == 0x86dd ? rest : Bytes();
}

/// `ip` has a whole header.
IpAddress sender_of(Bytes ip) {
  if (number_at(ip, 0, 1) >> 4U == 4) return IpAddress::from_v4(&ip[12]);
  IpAddress address;
  std::memcpy(address.bytes.data(), &ip[8], address.bytes.size());
  return address;
}

/// The length of each datagram but the last, if `payload` is a run that the kernel passed as one (GRO or GSO), and else
/// its own. A capture does not record it, but VITA 49 and VDIF state it in every header.
std::size_t datagram_bytes_in(Bytes payload) {
  const auto is_vdif = [](Bytes bytes) {
    std::size_t skipped = 0;
    return !packets::vdif::frame_in(bytes, skipped).empty();
  };
  const auto is_run = [&](std::size_t bytes, auto is_whole) {
    for (std::size_t at = 0; bytes > 0 && at < payload.size(); at += bytes) {
      if (!is_whole(slice(payload, at, bytes))) return false;
    }
    return bytes > 0 && bytes < payload.size();
  };
  if (is_vdif(payload)) return payload.size();
  if (const std::size_t bytes = 4 * std::size_t{number_at(payload, 2, 2)}; is_run(bytes, packets::vita49::fills))
    return bytes;
  // A sequence number may come first.
  for (const std::size_t skip : {0, 8}) {
    const std::size_t bytes = skip + 8 * packets::read_number(slice(payload, skip + 8, 3), false);
    if (is_run(bytes, is_vdif)) return bytes;
  }
  return payload.size();
}

/// Any capture that libpcap reads, through a ByteStream so that it may be piped or compressed.
class Capture final : public DatagramFile {
 public:
  Capture(ByteStream& stream, bool splits_runs)
      : stream_(stream), splits_runs_(splits_runs), next_ex_(pcap_next_ex), handle_(nullptr, pcap_close) {
    std::FILE* const file = fopencookie(this, "r", {&Capture::read, nullptr, nullptr, nullptr});
    if (file == nullptr) throw std::bad_alloc();
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    handle_.reset(pcap_fopen_offline(file, error.data()));
    if (!handle_) {
      std::fclose(file);
      refuse_file(stream.name(), "libpcap cannot read it: " + printable(error.data()));
    }
    const int type = pcap_datalink(handle_.get());
    link_ = std::ranges::find(kLinkLayers, type, &LinkLayer::type);
    if (link_ == kLinkLayers.end())
      refuse_file(stream.name(), fmt::format("its link type, {}, is not Ethernet, Linux's, loopback or bare IP", type));
  }

  std::optional<StoredDatagram> next() override {
    if (!rest_ || rest_->bytes.empty()) {
      rest_ = next_record();
      if (!rest_ || !splits_runs_ || rest_->is_cut_short) return std::exchange(rest_, std::nullopt);
      datagram_bytes_ = datagram_bytes_in(rest_->bytes);
    }
    StoredDatagram datagram = *rest_;
    datagram.bytes = slice(rest_->bytes, 0, datagram_bytes_);
    rest_->bytes = slice(rest_->bytes, datagram_bytes_);
    return datagram;
  }

  [[nodiscard]] std::string damage() const override { return damage_; }

 private:
  std::optional<StoredDatagram> next_record() {
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    int result = 0;
    while ((result = next_ex_(handle_.get(), &header, &data)) == 1) {
      const Bytes ip = ip_packet_in(std::as_bytes(std::span(data, header->caplen)), *link_);
      const Bytes udp = udp_packet_in(ip);
      const std::size_t bytes = number_at(udp, 4, 2);
      if (bytes < kUdpHeaderBytes) continue;
      // Keeps a damaged stamp from overflowing.
      const auto heard = std::chrono::seconds(static_cast<std::uint32_t>(header->ts.tv_sec)) +
                         std::chrono::microseconds(static_cast<std::uint32_t>(header->ts.tv_usec));
      const UdpAddress sender{sender_of(ip), static_cast<std::uint16_t>(number_at(udp, 0, 2))};
      return StoredDatagram{slice(udp, kUdpHeaderBytes, bytes - kUdpHeaderBytes), number_at(udp, 2, 2),
                            udp.size() < bytes, sender, packets::Clock::time_point(heard)};
    }
    if (failure_) std::rethrow_exception(failure_);
    if (result == PCAP_ERROR) damage_ = "ignoring the rest: " + printable(pcap_geterr(handle_.get()));
    return std::nullopt;
  }

  /// No exception may pass through the C library.
  static ssize_t read(void* cookie, char* into, std::size_t count) {
    auto* const self = static_cast<Capture*>(cookie);
    try {
      return static_cast<ssize_t>(self->stream_.advance(count, reinterpret_cast<std::byte*>(into)));
    } catch (const std::exception&) {
      self->failure_ = std::current_exception();
      return -1;
    }
  }

  /// With its header. Nothing, if it is of another protocol or is not yet whole.
  Bytes udp_packet_in(Bytes ip) {
    constexpr std::size_t kV6HeaderBytes = 40;
    constexpr std::size_t kLeastV4HeaderBytes = 20;
    const std::uint32_t first = number_at(ip, 0, 1);
    if (first >> 4U == 6 && number_at(ip, 6, 1) == kUdpProtocol) return slice(ip, kV6HeaderBytes);
    if (first >> 4U != 4 || number_at(ip, 9, 1) != kUdpProtocol) return {};
    const std::size_t header_bytes = 4 * bit_field(first, 3, 0);
    if (header_bytes < kLeastV4HeaderBytes || header_bytes > ip.size()) return {};
    const std::uint32_t fragment = bit_field(number_at(ip, 6, 2), 13, 0);
    if (fragment == 0) return slice(ip, header_bytes);
    const std::uint64_t id = std::uint64_t{number_at(ip, 12, 4)} << 16U | number_at(ip, 4, 2);
    return join(id, 8 * bit_field(fragment, 12, 0), slice(slice(ip, 0, number_at(ip, 2, 2)), header_bytes),
                packets::has_bit(fragment, 13));
  }

  /// Fragments that come in order, one packet's at a time. A packet that lacks one is lost.
  Bytes join(std::uint64_t id, std::size_t offset, Bytes fragment, bool has_more) {
    if (offset == 0) {
      joined_.clear();
      joined_id_ = id;
    }
    if (id != joined_id_ || offset != joined_.size() || offset + fragment.size() > kMostIpBytes) return {};
    joined_.insert(joined_.end(), fragment.begin(), fragment.end());
    return has_more ? Bytes() : Bytes(joined_);
  }

  ByteStream& stream_;
  bool splits_runs_;
  std::exception_ptr failure_;
  /// Looked up once.
  decltype(::pcap_next_ex)& next_ex_;
  std::unique_ptr<pcap_t, decltype(::pcap_close)&> handle_;
  const LinkLayer* link_ = nullptr;
  std::vector<std::byte> joined_;
  std::uint64_t joined_id_ = 0;
  /// What is left of the latest record.
  std::optional<StoredDatagram> rest_;
  std::size_t datagram_bytes_ = 0;
  std::string damage_;
};

template <bool SplitsRuns>
std::unique_ptr<DatagramFile> open(ByteStream& stream) {
  return std::make_unique<Capture>(stream, SplitsRuns);
}

}  // namespace
}  // namespace capture

bool starts_as_pcap(ByteStream& stream) {
  const std::string_view start = stream.peek(12);
  const auto magic = field_at<std::uint32_t>(start, 0);
  if (magic == 0x0a0d0d0a) {
    const auto order = field_at<std::uint32_t>(start, 8);
    return order == 0x1a2b3c4d || order == 0x4d3c2b1a;
  }
  // Microseconds or nanoseconds, and then version 2, in either byte order.
  const auto version = field_at<std::uint16_t>(start, 4);
  return ((magic == 0xa1b2c3d4 || magic == 0xa1b23c4d) && version == 2) ||
         ((magic == 0xd4c3b2a1 || magic == 0x4d3cb2a1) && version == 0x200);
}

ContainerPtr open_pcap(ByteStream stream, const ReadOptions& options) {
  // Raw samples may happen to look like headers.
  const bool is_raw = options.packets.value_or(options.claims.packets).framing == PacketFraming::raw;
  return open_packets(std::move(stream), is_raw ? capture::open<false> : capture::open<true>, "pcap", options);
}

}  // namespace dechirp
