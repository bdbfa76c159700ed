#pragma once

#include <memory>

#include "config/settings.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Serves the live page, /metrics, /healthz and /status from a thread of its own. The service's thread calls these
/// members, none of which waits for a client.
class HttpServer : public ResultSink {
 public:
  /// Each status that is published. A server that has had none for some seconds reports ill health.
  virtual void on_status(const Status& status) = 0;
  /// The settings now in force. [http] is as it was.
  virtual void on_reload(const Settings& settings) = 0;
  /// Whether a page is open. Ask at each status.
  [[nodiscard]] virtual bool wants_spectrum() const = 0;
};

/// Null without [http]. Throws if it cannot listen.
std::unique_ptr<HttpServer> start_http_server(const Settings& settings);

}  // namespace dechirp
