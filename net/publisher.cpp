#include "net/publisher.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include "net/results.hpp"
#include "net/socket.hpp"

namespace dechirp {
namespace {

/// Long enough to flush the last results to a live subscriber, and short enough for a prompt exit past a stalled one.
constexpr std::chrono::milliseconds kLinger{400};

/// ZeroMQ bounds a subscriber's queue in messages, so the bound follows from the largest array that may be in it.
int queue_length(const Settings& settings) {
  constexpr std::size_t kQueueBytes = 256 << 20;
  constexpr std::size_t kUsualFftLength = 32768;
  std::size_t floats = settings.output.spectrum_length;
  for (const SearchSettings& search : settings.searches) {
    if (!search.power) continue;
    const auto* replica = std::get_if<ReplicaSettings>(&search.kind);
    const std::size_t rows = search.power->trials.size() * (replica != nullptr ? replica->replicas.size() : 1);
    floats = std::max(floats, rows * search.fft_length.value_or(kUsualFftLength));
  }
  return static_cast<int>(std::clamp<std::size_t>(kQueueBytes / (floats * sizeof(float)), 100, 20'000));
}

}  // namespace

Publisher::Publisher(const Settings& settings) : socket_(make_socket(context_, zmq::socket_type::xpub, kLinger)) {
  // Reports every subscription, but only the last departure from each prefix.
  socket_.set(zmq::sockopt::xpub_verbose, 1);
  socket_.set(zmq::sockopt::sndhwm, queue_length(settings));
  attach(socket_, settings.output.endpoint, true);
}

Publisher::SubscriptionNews Publisher::take_subscriptions() {
  SubscriptionNews news;
  std::vector<zmq::message_t> parts;
  while (has_message(socket_) && receive_parts(socket_, parts, 1, zmq::recv_flags::dontwait)) {
    const std::string_view notice = parts.front().to_string_view();
    if (notice.starts_with('\1')) {
      news.changed |= prefixes_.emplace(notice.substr(1)).second;
      news.status_wanted |= kStatusTopic.starts_with(notice.substr(1));
    } else if (notice.starts_with('\0')) {
      news.changed |= prefixes_.erase(std::string(notice.substr(1))) > 0;
    }
  }
  return news;
}

bool Publisher::has_subscriber(std::string_view topic) const {
  for (std::size_t length = 0; length <= topic.size(); ++length) {
    if (prefixes_.contains(topic.substr(0, length))) return true;
  }
  return false;
}

void Publisher::on_detection(const Detection& detection) {
  const std::string topic = detection_topic(detection.search);
  send(topic, to_json(detection, next_seq_[topic]++));
}

void Publisher::on_power(const PowerArray& array) { publish_array(power_topic(array.search), array); }

void Publisher::on_spectrum(const PowerArray& array) { publish_array(std::string(kSpectrumTopic), array); }

void Publisher::on_event(const Event& event) {
  const std::string topic(kEventTopic);
  send(topic, to_json(event, next_seq_[topic]++));
}

void Publisher::publish_status(const Status& status) {
  const std::string topic(kStatusTopic);
  send(topic, to_json(status, next_seq_[topic]++));
}

void Publisher::publish_array(const std::string& topic, const PowerArray& array) {
  zmq::message_t powers(array.power.size_bytes());
  copy_finite(array.power, {powers.data<std::byte>(), powers.size()});
  send(topic, to_json(array, next_seq_[topic]++), zmq::send_flags::sndmore);
  socket_.send(powers, zmq::send_flags::none);
}

void Publisher::send(const std::string& topic, const std::string& object, zmq::send_flags last) {
  socket_.send(zmq::buffer(topic), zmq::send_flags::sndmore);
  socket_.send(zmq::buffer(object), last);
}

}  // namespace dechirp
