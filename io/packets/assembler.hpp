#pragma once

#include <functional>
#include <string>

#include "io/packets/sender_gate.hpp"
#include "io/packets/value_decoder.hpp"
#include "signal/block.hpp"

namespace dechirp {
class PagePool;
}

namespace dechirp::packets {

/// Makes a stream of blocks from datagrams, in bounded memory. Each epoch starts at index 0.
class Assembler : private SenderGate::Output {
 public:
  struct Listener {
    /// Blocks have an index and an owner. One without samples ends a gap that a retune follows.
    std::function<void(Block)> on_block;
    /// For each packet that is malformed or refused.
    std::function<void(const std::string& cause)> on_rejected;
  };

  /// `settings` has a framing. Throws InputError if packets cannot carry the stream.
  Assembler(const Stream& stream, const PacketSettings& settings, Listener listener);

  void add(const Datagram& datagram);
  /// Counts a datagram that cannot even be parsed.
  void on_malformed(const std::string& cause) override;
  /// Hands over the samples that are in order so far. Otherwise a block is handed over when it is large.
  void cut_block();
  /// As SenderGate's and ReorderWindow's.
  void tick(Clock::time_point now);
  void flush();
  [[nodiscard]] bool holds() const { return gate_.holds() || window_.holds(); }
  [[nodiscard]] const UdpAddress& sender() const { return gate_.sender(); }

  /// All but those that concern the socket.
  [[nodiscard]] const PacketCounts& counts() const { return counts_; }

 private:
  void on_frame(std::span<const Packet> parts, std::optional<std::int64_t> gap) override;
  void on_refused(const std::string& cause) override;
  bool retunes(const Packet& packet);
  void follow_time(const Packet& packet);
  void decode(std::span<const Packet> parts, std::int64_t first, std::int64_t samples, std::byte* out);

  Stream stream_;
  Listener listener_;
  PacketCounts counts_;
  std::unique_ptr<Parser> parser_;
  ReorderWindow window_;
  SenderGate gate_;
  ValueDecoder decoder_;
  /// [part][time][the part's values]
  std::vector<std::byte> scratch_;

  std::shared_ptr<PagePool> pages_;
  std::shared_ptr<std::byte> page_;
  std::size_t page_used_ = 0;
  /// Grows at the end of what is used of the page.
  Block block_;

  /// Of the next sample.
  std::int64_t index_ = 0;
  std::optional<ValueCoding> coding_;
  double center_frequency_hz_;
  bool center_is_stated_ = false;
  std::uint64_t context_serial_ = 0;
  std::optional<std::int64_t> last_time_ns_;
  /// The index from which the next stamp is passed on.
  double time_due_ = 0;
};

}  // namespace dechirp::packets
