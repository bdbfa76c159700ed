#pragma once

#include <functional>
#include <memory>

#include "io/zmq/control.hpp"
#include "io/zmq/control_socket.hpp"

namespace boost::asio {
class io_context;
}

namespace dechirp {

/// Call it once, at once or later. The client may have gone by then, which does no harm.
using ControlAnswer = std::function<void(const ControlReply&)>;

/// Serves a control socket on the service's own loop, and never waits for a client.
class ControlServer {
 public:
  using Handler = std::function<void(const ControlRequest&, const ControlAnswer&)>;

  ControlServer(boost::asio::io_context& io, const ControlListener& listener, Handler handler);
  /// `io` must have stopped.
  ~ControlServer();

 private:
  class Clients;
  std::unique_ptr<Clients> clients_;
};

}  // namespace dechirp
