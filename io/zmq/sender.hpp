#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "io/zmq/connection_keeper.hpp"
#include "io/zmq/ipc_lock.hpp"
#include "io/zmq/keys.hpp"
#include "io/zmq/monitor.hpp"
#include "io/zmq/refusals.hpp"
#include "signal/block.hpp"

namespace dechirp {

struct SenderOptions {
  std::string endpoint = InputSettings{}.endpoint;
  /// PUB in place of PUSH.
  bool publish = false;
  bool bind = false;
  /// How long the receiver may take nothing before sending fails; 0 is for ever.
  double timeout_s = 60;
  ClientKeys keys{};
  /// Accepts the risk of binding beyond this machine without keys.
  bool allow_unauthenticated = false;
  /// The service's output, for whoever wants to watch its status.
  std::string status_endpoint{};
};

/// Sends blocks in native framing, waiting for a slow receiver so that none is lost. Members throw runtime_error
/// after `timeout_s`, and give up quietly once `stop` is set. They throw InputError if the receiver refuses this
/// client.
class Sender {
 public:
  /// Returns once a receiver is there. `stream` gives the format, rate and channels for the headers.
  Sender(SenderOptions options, Stream stream, const std::atomic<bool>& stop);

  /// Returns whether the block was sent.
  bool send(const Block& block);
  /// Waits until the receiver has all that was sent.
  void close();
  /// Whether that is what a receiver calls one of its connections, past or present.
  [[nodiscard]] bool is_known_as(const std::string& name) const { return !name.empty() && names_.contains(name); }

 private:
  bool keep_trying(const std::function<bool()>& attempt);
  void follow_connections();

  SenderOptions options_;
  Stream stream_;
  const std::atomic<bool>& stop_;
  IpcLock lock_;
  zmq::context_t context_;
  zmq::socket_t socket_;
  Monitor monitor_;
  ConnectionKeeper connections_;
  Refusals refusals_;
  std::set<std::string> names_;
};

}  // namespace dechirp
