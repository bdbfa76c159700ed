#pragma once

#include <array>

#include "io/packets/packet.hpp"

// VITA 49, of which DIFI is a profile. Everything is big-endian, in words of 32 bits:
//
//   header | stream id | class id (2) | seconds | fraction (2) | samples, or context fields | trailer
//
// The header says which of the others are there.
namespace dechirp::packets::vita49 {

struct Prologue {
  enum class Type : std::uint8_t { data, context, other };
  /// In the order of the header's codes.
  enum class Seconds : std::uint8_t { none, utc, gps, posix };
  enum class Fraction : std::uint8_t { none, samples, picoseconds, free_count };

  Type type = Type::other;
  std::uint32_t count = 0;
  std::optional<std::uint32_t> stream_id{};
  Seconds seconds_kind = Seconds::none;
  Fraction fraction_kind = Fraction::none;
  std::int64_t seconds = 0;
  std::uint64_t fraction = 0;
  /// All that lies before the trailer.
  Bytes body{};

  /// These three are a data packet's.
  bool holds_spectra = false;
  std::uint32_t pad_bits = 0;
  std::uint32_t trailer = 0;
};

struct PayloadFormat {
  bool is_complex = true;
  bool is_float = false;
  std::uint32_t bits = 16;
  /// Polar and unsigned samples are not, nor are other floats and depths.
  bool is_supported = true;
};

/// What a stream's context packets have stated so far.
struct Context {
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_frequency_hz{};
  std::optional<PayloadFormat> format{};
  std::optional<bool> is_inverted{};
};

/// Whether the header's length is the datagram's, which seldom happens by chance.
bool fills(Bytes datagram);
/// Both throw InputError.
Prologue read_prologue(Bytes datagram);
/// `context`, with the fields in the body of a context packet.
Context updated(Context context, Bytes body);
/// By the trailer of a data packet, or else by its context.
std::optional<bool> is_inverted(const Prologue& data, const Context& context);

inline constexpr std::size_t kPrologueBytes = 28;
inline constexpr std::size_t kContextBytes = 108;
/// The trailer that says that samples were lost.
inline constexpr std::uint32_t kLossTrailer = 1U << 24U | 1U << 12U;

/// Of a packet that is written. Each type has a count of its own.
struct Place {
  std::uint64_t count = 0;
  /// POSIX.
  std::int64_t seconds = 0;
  std::int64_t picoseconds = 0;
};

/// As DIFI has them. The samples follow, padded to whole words.
std::array<std::byte, kPrologueBytes> data_prologue(const Place& place, std::size_t sample_bytes, bool has_trailer);
std::array<std::byte, kContextBytes> context_packet(const Place& place, const Stream& stream);

}  // namespace dechirp::packets::vita49
