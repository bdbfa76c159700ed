#include "daemon/outlets.hpp"

#include <algorithm>

namespace dechirp {

Outlets::Outlets(const Settings& settings) : publisher_(settings), server_(start_http_server(settings)) {
  add(&publisher_);
  add(server_.get());
}

void Outlets::on_event(const Event& event) {
  log_.add(event);
  tell(&ServiceSink::on_event, event);
  if (is_reload_outcome(event)) reload_event_ = event;
}

void Outlets::on_status(const Status& status) {
  // Backwards, so that whoever has seen a status published finds none older over HTTP.
  std::for_each(sinks_.rbegin(), sinks_.rend(), [&](ServiceSink* sink) { sink->on_status(status); });
}

void Outlets::order_arrays(const Settings& settings, Engine& pipeline) const {
  for (const SearchSettings& search : settings.searches) {
    const auto wants = [&](const ServiceSink* sink) { return sink->wants_power(search.name); };
    if (search.power) pipeline.want_power(search.name, std::ranges::any_of(sinks_, wants));
  }
  pipeline.want_spectrum(std::ranges::any_of(sinks_, &ServiceSink::wants_spectrum));
}

}  // namespace dechirp
