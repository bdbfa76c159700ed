#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/ip_address.hpp"

namespace dechirp {

inline constexpr std::uint32_t kMaxVdifThreads = 256;

/// In the order of kPacketFramingNames.
enum class PacketFraming : std::uint8_t { vita49, vdif, raw };
inline constexpr std::array kPacketFramingNames{"vita49", "vdif", "raw"};

/// The field of a raw packet's header that gives its place in the stream.
struct PacketCounter {
  enum class Unit : std::uint8_t { packets, samples };

  std::uint32_t offset = 0;
  std::uint32_t bytes = 8;
  bool big_endian = true;
  Unit counts = Unit::packets;

  bool operator==(const PacketCounter&) const = default;
};

/// The keys of [input] that concern UDP packets, live or in a file.
struct PacketSettings {
  /// Without it the input is ZeroMQ's, and a file's packets are told by their look.
  std::optional<PacketFraming> framing{};
  std::uint32_t reorder_packets = 64;
  /// Empty allows all.
  std::vector<IpNetwork> allowed_senders{};
  /// On which a multicast group is joined.
  std::string interface = "lo";

  /// Of the samples. By default VITA 49's are, and raw ones are not.
  std::optional<bool> big_endian{};
  /// Of I or Q in VITA 49, until a context packet says. By default the format's.
  std::optional<std::uint32_t> bits{};
  std::optional<std::uint32_t> stream_id{};
  /// VDIF's, in the order that they have in a sample. Empty counts them from 0.
  std::vector<std::uint32_t> thread_ids{};
  std::uint32_t header_bytes = 0;
  std::optional<PacketCounter> counter{};

  bool operator==(const PacketSettings&) const = default;
};

}  // namespace dechirp
