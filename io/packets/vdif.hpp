#pragma once

#include <array>

#include "io/packets/packet.hpp"

// VDIF: a header of 8 little-endian words, or in the legacy form 4, and then values in offset binary, which fill each
// byte from its lowest bit as [time][channel][I, Q]. Each thread has frames of its own.
namespace dechirp::packets::vdif {

inline constexpr std::size_t kLegacyHeaderBytes = 16;
inline constexpr std::size_t kHeaderBytes = 32;
inline constexpr double kMostFramesPerSecond = 1 << 24;

struct Header {
  bool is_invalid = false;
  /// Since the GPS epoch, which makes one count of all of VDIF's epochs.
  std::int64_t gps_s = 0;
  /// Within that second.
  std::uint32_t frame = 0;
  std::uint32_t thread = 0;
  std::size_t header_bytes = kHeaderBytes;
  /// With the header.
  std::size_t frame_bytes = 0;
  /// A power of two.
  std::uint32_t channels = 1;
  bool is_complex = false;
  std::uint32_t bits = 2;
  std::optional<double> sample_rate_hz{};

  [[nodiscard]] std::size_t values_per_sample() const { return std::size_t{channels} * (is_complex ? 2 : 1); }
  /// Throws InputError unless the frame holds whole samples of a depth that can be read.
  [[nodiscard]] std::int64_t samples() const;
};

/// Nothing, if `bytes` is shorter than the header that it starts with.
std::optional<Header> read_header(Bytes bytes);
/// The frame that fills a datagram, or all of it but a sequence number of 8 bytes; or else nothing. `skipped` says
/// which to try first, and then which it was.
Bytes frame_in(Bytes datagram, std::size_t& skipped);
/// It states no rate.
std::array<std::byte, kHeaderBytes> write_header(const Header& header);

}  // namespace dechirp::packets::vdif
