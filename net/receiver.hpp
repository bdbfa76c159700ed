#pragma once

#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// The service's input socket.
class Receiver {
 public:
  Receiver(zmq::context_t& context, InputSettings input);

  [[nodiscard]] zmq::socket_t& socket() { return socket_; }
  /// Takes a message off the socket if one waits.
  bool take();
  /// The message last taken, once. Without an owner it is valid until the next `take`. Throws InputError if it is
  /// malformed.
  [[nodiscard]] Block decode();

 private:
  InputSettings input_;
  zmq::socket_t socket_;
  std::vector<zmq::message_t> parts_;
};

}  // namespace dechirp
