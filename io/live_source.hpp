#pragma once

#include <memory>
#include <span>
#include <string>

#include "config/settings.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// Messages of samples that arrive in their own time. No call waits.
class LiveSource {
 public:
  virtual ~LiveSource() = default;
  /// Where senders reach it, with any wildcard resolved.
  [[nodiscard]] virtual std::string endpoint() = 0;
  /// Becomes readable when a message may have come. Ask `has_message` last before waiting on it.
  [[nodiscard]] virtual int descriptor() = 0;
  [[nodiscard]] virtual bool has_message() = 0;
  /// Takes a message if one waits. One that the transport discarded counts, and `decode` rejects it. The descriptor
  /// need not signal those, so call this a few times a second even when it is quiet.
  virtual bool take() = 0;
  /// The message last taken, once: one block, or several if tags cut it. Without an owner they are valid until the next
  /// `take`. Throws InputError if it is malformed.
  [[nodiscard]] virtual std::span<const Block> decode() = 0;
};

/// The source that [input] describes.
std::unique_ptr<LiveSource> open_live_source(const Settings& settings);

}  // namespace dechirp
