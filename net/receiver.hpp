#pragma once

#include <span>
#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// The service's input socket.
class Receiver {
 public:
  explicit Receiver(const Settings& settings);

  [[nodiscard]] zmq::socket_t& socket() { return socket_; }
  /// Takes a message off the socket if one waits.
  bool take();
  /// The message last taken, once: one block, or several if tags cut it. Without an owner they are valid until the next
  /// `take`. Throws InputError if it is malformed.
  [[nodiscard]] std::span<const Block> decode();

 private:
  InputSettings input_;
  zmq::context_t context_;
  zmq::socket_t socket_;
  std::vector<zmq::message_t> parts_;
  std::vector<Block> blocks_;
};

}  // namespace dechirp
