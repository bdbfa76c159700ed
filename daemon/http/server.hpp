#pragma once

#include <memory>

#include "io/service_sink.hpp"

namespace dechirp {

class Engine;

/// Takes what the live page shows of one stream, for as long as it lives.
class PageSink : public ServiceSink {
 public:
  /// The pipeline has just taken in the samples from `index` on. They are shared, and not copied.
  virtual void on_samples(const Engine& pipeline, std::int64_t index) = 0;
  [[nodiscard]] virtual bool wants_spectrum() const = 0;
};

/// Any thread may call it.
class HttpServer {
 public:
  virtual ~HttpServer() = default;
  /// The result must not outlive the server.
  virtual std::unique_ptr<PageSink> add_page(const Settings& stream) = 0;
  virtual void on_status(const Status& status) = 0;
};

/// Serves the live page, /metrics, /healthz and /status from a thread of its own. It reports ill health when it has had
/// no status for some seconds. Null without [http]. Throws if it cannot listen.
std::unique_ptr<HttpServer> start_http_server(const Settings& settings);

}  // namespace dechirp
