#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>

#include "config/settings.hpp"
#include "signal/block.hpp"
#include "signal/packet_counts.hpp"

namespace dechirp {

/// Messages of samples that arrive in their own time, put in order. No call waits.
class LiveSource {
 public:
  virtual ~LiveSource() = default;
  /// Where senders reach it, with any wildcard resolved.
  [[nodiscard]] virtual std::string endpoint() = 0;
  /// Becomes readable when a message may have come. Ask `has_message` last before waiting on it.
  [[nodiscard]] virtual int descriptor() = 0;
  [[nodiscard]] virtual bool has_message() = 0;
  /// Whether it holds back messages that are out of order, or are the next sender's. The descriptor does not signal
  /// when they are due, so keep calling `take`.
  [[nodiscard]] virtual bool holds() const = 0;
  /// From now on they are due at once.
  virtual void stop_waiting() = 0;
  /// Call in every turn, also while there is no room for a message.
  virtual void tend() = 0;
  /// Takes a message if one waits. One that the transport discarded counts, and `decode` rejects it. The descriptor
  /// need not signal those, so call this a few times a second even when it is quiet.
  virtual bool take() = 0;
  /// The message last taken, once: one block, several if tags cut it, or none if it is held back. Without an owner they
  /// are valid until the next `take`. Throws InputError if it is malformed or has no place in the stream.
  [[nodiscard]] virtual std::span<const Block> decode() = 0;
  /// When that message arrived, and from whom; empty if that is unknown.
  [[nodiscard]] virtual std::chrono::steady_clock::time_point received() const = 0;
  [[nodiscard]] virtual std::string sender() const = 0;
  /// Since start-up, if its messages are UDP packets.
  [[nodiscard]] virtual std::optional<PacketCounts> packets() { return std::nullopt; }
};

/// The source that [input] describes.
std::unique_ptr<LiveSource> open_live_source(const Settings& settings);

}  // namespace dechirp
