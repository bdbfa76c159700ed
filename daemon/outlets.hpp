#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <zmq.hpp>

#include "daemon/dumps/dumper.hpp"
#include "daemon/event_log.hpp"
#include "daemon/http/server.hpp"
#include "io/sinks/publisher.hpp"

namespace dechirp {

/// Hands each result, event and status to everything that takes them. The publisher goes first, since latency ends
/// there.
class Outlets final : public ResultSink {
 public:
  explicit Outlets(const Settings& settings) : publisher_(settings), server_(start_http_server(settings)) {}

  /// The dumper reads the pipeline, which is made after its sink. It may be null.
  void set_dumper(Dumper* dumper) { dumper_ = dumper; }
  [[nodiscard]] Publisher& publisher() { return publisher_; }
  [[nodiscard]] EventLog& log() { return log_; }

  void on_detection(const Detection& detection) override;
  void on_power(const PowerArray& array) override;
  void on_spectrum(const PowerArray& array) override;
  void on_event(const Event& event) override;
  void on_status(const Status& status);
  void on_reload(const Settings& settings);

  /// The `reload` or `reload_failed` event since the last call.
  std::optional<Event> take_reload_event() { return std::exchange(reload_event_, std::nullopt); }
  /// Has the pipeline compute the arrays that someone is waiting for, and no others.
  void order_arrays(const Settings& settings, Engine& pipeline) const;

 private:
  Publisher publisher_;
  std::unique_ptr<HttpServer> server_;
  Dumper* dumper_ = nullptr;
  EventLog log_;
  std::optional<Event> reload_event_;
};

}  // namespace dechirp
