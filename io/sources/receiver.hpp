#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "io/zmq/framing.hpp"
#include "io/zmq/port.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// The service's input socket.
class Receiver {
 public:
  explicit Receiver(const Settings& settings);

  [[nodiscard]] zmq::socket_t& socket() { return port_.socket(); }
  /// Takes a message if one waits. A message that ZeroMQ discarded counts as one, which `decode` rejects. The socket
  /// does not signal those, so call this a few times a second even when it is quiet.
  bool take();
  /// The message last taken, once: one block, or several if tags cut it. Without an owner they are valid until the next
  /// `take`. Throws InputError if it is malformed.
  [[nodiscard]] std::span<const Block> decode();

 private:
  std::int64_t max_message_bytes_;
  Port port_;
  Framing framing_;
  std::optional<Port::Loss> loss_;
  std::vector<zmq::message_t> parts_;
};

}  // namespace dechirp
