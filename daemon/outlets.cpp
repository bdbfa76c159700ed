#include "daemon/outlets.hpp"

#include "io/zmq/socket.hpp"

namespace dechirp {

Outlets::Outlets(const Settings& settings, std::function<void(News)> on_news)
    : publisher_(settings),
      descriptor_(publisher_.socket().get(zmq::sockopt::fd)),
      endpoint_(publisher_.socket().get(zmq::sockopt::last_endpoint)),
      on_news_(std::move(on_news)),
      server_(start_http_server(settings)) {}

void Outlets::on_status(const Status& status) {
  // First, so that whoever has seen a status published finds none older over HTTP.
  if (server_) server_->on_status(status);
  const std::lock_guard lock(mutex_);
  ++statuses_;
  publisher_.on_status(status);
  take_subscriptions();
}

void Outlets::tend_subscribers() {
  const std::lock_guard lock(mutex_);
  take_subscriptions();
}

void Outlets::take_subscriptions() {
  const News news = publisher_.take_subscriptions();
  if (news.changed || news.status_wanted || has_message(publisher_.socket())) on_news_(news);
}

void Outlets::order_arrays(const Settings& settings, bool page_wants_spectrum, Engine& pipeline) {
  const std::lock_guard lock(mutex_);
  for (const SearchSettings& search : settings.searches) {
    if (search.power) pipeline.want_power(search.name, publisher_.wants_power(search.name));
  }
  pipeline.want_spectrum(page_wants_spectrum || publisher_.wants_spectrum(settings.input.name));
}

}  // namespace dechirp
