#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "config/packet_settings.hpp"
#include "dechirp/error.hpp"
#include "signal/stream.hpp"

// Samples in UDP packets: datagram -> SenderGate and its Parser -> ReorderWindow -> Assembler -> blocks. Only udp/ has
// sockets.
namespace dechirp::packets {

using Bytes = std::span<const std::byte>;
using Clock = std::chrono::steady_clock;

/// Of the packets that cover one stretch of time, together.
inline constexpr std::size_t kMaxFrameBytes = 8 << 20;

/// The payload of one UDP packet.
struct Datagram {
  Bytes bytes{};
  /// No time passes in a file.
  Clock::time_point received{};
  /// By the kernel, since the datagram before.
  std::uint32_t dropped_before = 0;
  UdpAddress sender{};
  /// As `received`, but a capture has its own record of it.
  Clock::time_point heard{};
};

/// How a payload holds one real value, or one of I and Q.
struct ValueCoding {
  enum class Kind : std::uint8_t { twos_complement, offset_binary, floating };

  Kind kind = Kind::twos_complement;
  /// 1 to 16, or 32 for floats.
  std::uint32_t bits = 8;
  /// Values are one unbroken stream of bits: the highest first with this, and else the lowest.
  bool big_endian = false;

  static ValueCoding of(Component component, bool big_endian);
  bool operator==(const ValueCoding&) const = default;
};

/// What a header says of its packet's place in the stream.
struct Mark {
  std::uint64_t count = 0;
  /// The stamp, in samples from any origin, where the count is too short to go by.
  std::optional<long double> clock{};
  /// How many the packet holds; at least 1.
  std::int64_t samples = 1;
};

/// How a framing's marks count.
struct Counting {
  /// After which the count wraps.
  std::uint32_t bits = 64;
  bool counts_samples = false;
  /// Otherwise packets are counted as they come.
  bool is_stated = true;

  /// VITA 49's count, which sizes a gap only with the stamps' help.
  [[nodiscard]] bool is_short() const { return bits == 4; }
};

struct Packet {
  Mark mark{};
  Bytes payload{};
  ValueCoding coding{};
  /// A frame is the `parts` packets that have the same count. Each has an equal share of every sample.
  std::uint32_t part = 0;
  std::uint32_t parts = 1;
  /// UTC of the first sample.
  std::optional<std::int64_t> time_ns{};
  std::optional<double> center_frequency_hz{};
  /// Rises with each context packet, so that a packet which was overtaken does not undo a retune.
  std::uint64_t context_serial = 0;
  /// Its sideband is not the stream's.
  bool mirrored = false;
  /// The sender says that it lost samples before these.
  bool follows_loss = false;
  /// Its mark has nothing to do with those before.
  bool starts_stream = false;
};

/// The counts do not mean what the settings say, so the packets before were misread too.
class CountError : public InputError {
 public:
  using InputError::InputError;
};

/// Reads one framing.
class Parser {
 public:
  enum class Verdict : std::uint8_t { data, context, invalid, ignored };
  /// A peek has no effect on how later datagrams are read.
  enum class Mode : std::uint8_t { take, peek };

  virtual ~Parser() = default;
  [[nodiscard]] virtual Counting counting() const = 0;
  /// Fills `packet` if the verdict is data; its payload then holds all of its samples. Throws InputError if the
  /// datagram is malformed, or contradicts the stream.
  virtual Verdict parse(const Datagram& datagram, Packet& packet, Mode mode) = 0;
};

std::unique_ptr<Parser> make_vita49_parser(const Stream& stream, const PacketSettings& settings);
std::unique_ptr<Parser> make_vdif_parser(const Stream& stream, const PacketSettings& settings);
std::unique_ptr<Parser> make_raw_parser(const Stream& stream, const PacketSettings& settings);

/// In one sample of all its inputs and frequency channels, where I and Q count as two.
std::size_t values_per_sample(const Stream& stream);
/// Throws InputError unless what a sender states is the stream's.
void check_stated_rate(const Stream& stream, double rate_hz);
void check_stated_kind(const Stream& stream, bool is_complex);
/// An empty list admits every sender.
bool admits(std::span<const IpNetwork> allowed, const IpAddress& sender);

/// Of up to 8 bytes.
inline std::uint64_t read_number(Bytes bytes, bool big_endian) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    number = number << 8U | std::to_integer<std::uint64_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

inline void write_number(std::uint64_t number, std::span<std::byte> bytes, bool big_endian) {
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[big_endian ? bytes.size() - 1 - i : i] = static_cast<std::byte>(number >> (8 * i));
  }
}

/// Bits `high` down to `low` of a word.
constexpr std::uint32_t bit_field(std::uint64_t word, unsigned high, unsigned low) {
  return word >> low & ((std::uint64_t{2} << (high - low)) - 1);
}

constexpr bool has_bit(std::uint64_t word, unsigned bit) { return bit_field(word, bit, bit) != 0; }

}  // namespace dechirp::packets
