#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "daemon/event_log.hpp"
#include "daemon/http/server.hpp"
#include "io/sinks/publisher.hpp"
#include "pipeline/engine.hpp"

namespace dechirp {

/// Hands each result, event and status to a list of sinks. The publisher goes first, since latency ends there.
class Outlets final : public ResultSink {
 public:
  explicit Outlets(const Settings& settings);

  /// Null is none. It must last until it is removed, or the last result has come.
  void add(ServiceSink* sink) {
    if (sink != nullptr) sinks_.push_back(sink);
  }
  void remove(ServiceSink* sink) { std::erase(sinks_, sink); }
  [[nodiscard]] Publisher& publisher() { return publisher_; }
  [[nodiscard]] EventLog& log() { return log_; }

  void on_detection(const Detection& detection) override { tell(&ServiceSink::on_detection, detection); }
  void on_signal(const Signal& signal) override { tell(&ServiceSink::on_signal, signal); }
  void on_power(const PowerArray& array) override { tell(&ServiceSink::on_power, array); }
  void on_spectrum(const PowerArray& array) override { tell(&ServiceSink::on_spectrum, array); }
  void on_profile(const Profile& profile) override { tell(&ServiceSink::on_profile, profile); }
  void on_event(const Event& event) override;
  void on_status(const Status& status);
  void on_reload(const Settings& settings) { tell(&ServiceSink::on_reload, settings); }
  /// The pipeline has just taken in the samples from `index` on.
  void on_samples(const Engine& pipeline, std::int64_t index) {
    if (server_) server_->on_samples(pipeline, index);
  }

  /// The `reload` or `reload_failed` event since the last call.
  std::optional<Event> take_reload_event() { return std::exchange(reload_event_, std::nullopt); }
  /// Has the pipeline compute the arrays that someone is waiting for, and no others.
  void order_arrays(const Settings& settings, Engine& pipeline) const;

 private:
  void tell(auto member, const auto& news) {
    for (ServiceSink* sink : sinks_) (sink->*member)(news);
  }

  Publisher publisher_;
  std::unique_ptr<HttpServer> server_;
  std::vector<ServiceSink*> sinks_;
  EventLog log_;
  std::optional<Event> reload_event_;
};

}  // namespace dechirp
