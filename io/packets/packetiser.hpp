#pragma once

#include <functional>
#include <vector>

#include "io/packets/packet.hpp"
#include "signal/block.hpp"

namespace dechirp::packets {

/// Makes datagrams from a stream of blocks: the reverse of Assembler. A subclass writes each framing.
class Packetiser {
 public:
  /// The bytes last for the call.
  using Send = std::function<void(Bytes datagram)>;

  /// A packet holds at most `payload_bytes` of samples. Throws InputError if the framing cannot carry the stream.
  static std::unique_ptr<Packetiser> make(PacketFraming framing, const Stream& stream, std::size_t payload_bytes,
                                          const Send& send);
  virtual ~Packetiser() = default;

  /// A stream that states no time starts now. Throws InputError for a retune that the framing cannot tell of.
  void add(const Block& block);
  void finish();
  /// Samples that could not be sent, because their packet would have been partly empty.
  [[nodiscard]] std::int64_t left_out() const { return left_out_; }

 protected:
  /// Which packets may be shorter than the others.
  enum class Shortness : std::uint8_t { none, last, any };

  Packetiser(Stream stream, std::int64_t packet_samples, Shortness shortness, Send send);

  /// A stream starts at this UTC, and positions count its samples from there.
  virtual void begin(std::int64_t time_ns) = 0;
  virtual void write(std::int64_t position, Bytes samples) = 0;
  /// Sends a header, `values` in another coding, and zeros to a multiple of `word_bytes`, and then a trailer.
  void send(Bytes header, Bytes values, const ValueCoding& coding, std::size_t word_bytes = 1, Bytes trailer = {});

  /// Its centre frequency follows the blocks'.
  Stream stream_;
  std::int64_t packet_samples_;

 private:
  void break_stream(const Block& block, std::int64_t index, bool is_retuned);
  void write_pending(bool may_be_short);

  Shortness shortness_;
  Send send_;
  std::vector<std::byte> datagram_;
  /// The start of the next packet, which lies at `position_`.
  std::vector<std::byte> pending_;
  std::int64_t position_ = 0;
  std::optional<std::int64_t> next_index_;
  std::int64_t left_out_ = 0;
};

}  // namespace dechirp::packets
