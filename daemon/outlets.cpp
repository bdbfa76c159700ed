#include "daemon/outlets.hpp"

#include "io/zmq/topics.hpp"

namespace dechirp {

void Outlets::on_detection(const Detection& detection) {
  publisher_.on_detection(detection);
  if (server_) server_->on_detection(detection);
  if (dumper_ != nullptr) dumper_->on_detection(detection);
}

void Outlets::on_power(const PowerArray& array) {
  publisher_.on_power(array);
  if (server_) server_->on_power(array);
}

void Outlets::on_spectrum(const PowerArray& array) {
  publisher_.on_spectrum(array);
  if (server_) server_->on_spectrum(array);
}

void Outlets::on_event(const Event& event) {
  log_.add(event);
  publisher_.on_event(event);
  if (server_) server_->on_event(event);
  if (is_reload_outcome(event)) reload_event_ = event;
}

void Outlets::on_status(const Status& status) {
  if (server_) server_->on_status(status);
  publisher_.publish_status(status);
}

void Outlets::on_reload(const Settings& settings) {
  if (server_) server_->on_reload(settings);
  if (dumper_ != nullptr) dumper_->on_reload(settings);
}

void Outlets::order_arrays(const Settings& settings, Engine& pipeline) const {
  for (const SearchSettings& search : settings.searches) {
    if (search.power) pipeline.want_power(search.name, publisher_.has_subscriber(power_topic(search.name)));
  }
  pipeline.want_spectrum(publisher_.has_subscriber(kSpectrumTopic) || (server_ && server_->wants_spectrum()));
}

}  // namespace dechirp
