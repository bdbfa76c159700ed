#include "daemon/stream_outlet.hpp"

#include "dechirp/profile.hpp"

namespace dechirp {

StreamOutlet::StreamOutlet(const Settings& settings, Outlets& outlets)
    : settings_(&settings),
      name_(settings.input.name),
      log_(log_prefix(settings.input)),
      delivery_(outlets, outlets.server() != nullptr ? outlets.server()->add_page(settings) : nullptr),
      coincidence_(outlets.sightings(), delivery_) {
  coincidence_.configure(settings);
}

void StreamOutlet::Delivery::on_detection(const Detection& detection) {
  send(&Publisher::on_detection, detection);
  if (page) page->on_detection(detection);
  if (dumper != nullptr) dumper->on_detection(detection);
}

void StreamOutlet::Delivery::on_signal(const Signal& signal) {
  send(&Publisher::on_signal, signal);
  if (page) page->on_signal(signal);
  if (dumper != nullptr) dumper->on_signal(signal);
}

void StreamOutlet::on_spectrum(const PowerArray& array) {
  delivery_.send(&Publisher::on_spectrum, named(array));
  if (delivery_.page) delivery_.page->on_spectrum(array);
}

void StreamOutlet::on_profile(const Profile& profile) {
  const Profile own = named(profile);
  delivery_.send(&Publisher::on_profile, own);
  if (delivery_.page) delivery_.page->on_profile(own);
}

void StreamOutlet::on_event(const Event& event) {
  const Event own = named(event);
  log_.add(own);
  delivery_.send(&Publisher::on_event, own);
  if (delivery_.page) delivery_.page->on_event(own);
  if (is_reload_outcome(own)) reload_event_ = own;
}

void StreamOutlet::on_reload(const Settings& settings) {
  settings_ = &settings;
  coincidence_.configure(settings);
  if (delivery_.page) delivery_.page->on_reload(settings);
  if (delivery_.dumper != nullptr) delivery_.dumper->on_reload(settings);
}

void StreamOutlet::on_samples(const Engine& pipeline, std::int64_t index) {
  if (delivery_.page) delivery_.page->on_samples(pipeline, index);
}

void StreamOutlet::order_arrays(Engine& pipeline) {
  delivery_.outlets.order_arrays(*settings_, delivery_.page && delivery_.page->wants_spectrum(), pipeline);
}

void StreamOutlet::heed_subscriptions(Engine& pipeline) {
  const std::uint64_t statuses = delivery_.outlets.statuses();
  if (std::exchange(statuses_heeded_, statuses) != statuses) order_arrays(pipeline);
}

void StreamOutlet::tend_subscribers() {
  if (std::exchange(delivery_.has_published, false)) delivery_.outlets.tend_subscribers();
}

}  // namespace dechirp
