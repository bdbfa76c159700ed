#include "io/sinks/publisher.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "io/zmq/socket.hpp"
#include "io/zmq/topics.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

/// Long enough to flush the last results to a live subscriber, and short enough for a prompt exit past a stalled one.
constexpr std::chrono::milliseconds kLinger{400};
/// ZeroMQ bounds a subscriber's queue in messages, and it has to be long for a burst of detections. So the bytes are
/// counted here. Past the first mark the most stalled subscribers are cut off, and past the second no array is sent.
constexpr int kQueuedMessages = 20'000;
constexpr std::size_t kShedAboveBytes = 320 << 20;
constexpr std::size_t kSkipAboveBytes = 512 << 20;
constexpr int kQueuedVectors = 1000;

void open_output(Port& port, int queue_messages) {
  // A longer subscription can match nothing, and ZeroMQ would keep it. A handshake has to fit too.
  constexpr std::int64_t kMaxSubscriptionBytes = 4096;
  port.socket().set(zmq::sockopt::maxmsgsize, kMaxSubscriptionBytes);
  port.socket().set(zmq::sockopt::sndhwm, queue_messages);
  port.open();
}

/// Passes on each prefix that someone has taken up, or that the last has left. It stops in time for a flood of them not
/// to hold up the searches.
template <class Take>
void read_notices(zmq::socket_t& socket, Take take) {
  constexpr int kMostAtOnce = 256;
  std::vector<zmq::message_t> parts;
  for (int i = 0; i < kMostAtOnce && has_message(socket) && receive_parts(socket, parts, 1, zmq::recv_flags::dontwait);
       ++i) {
    const std::string_view notice = parts.front().to_string_view();
    if (notice.starts_with('\1') || notice.starts_with('\0')) take(notice.substr(1), notice.starts_with('\1'));
  }
}

/// A counted part's allocation is [its size][its bytes].
void release_counted(void* bytes, void* total) {
  auto& queued_bytes = *static_cast<std::atomic<std::size_t>*>(total);
  // Orders this thread after the publishing one for ThreadSanitizer, which cannot see ZeroMQ's own ordering.
  static_cast<void>(queued_bytes.load());
  const std::size_t* allocation = static_cast<std::size_t*>(bytes) - 1;
  queued_bytes -= *allocation;
  delete[] allocation;
}

/// It is in `queued_bytes` for as long as it lives. It is filled first, for the sake of that ordering.
template <class Fill>
zmq::message_t counted_part(std::atomic<std::size_t>& queued_bytes, std::size_t bytes, Fill fill) {
  auto* allocation = new std::size_t[bytes / sizeof(std::size_t) + 2];
  allocation[0] = bytes;
  fill(std::span(reinterpret_cast<std::byte*>(allocation + 1), bytes));
  queued_bytes += bytes;
  return {allocation + 1, bytes, release_counted, &queued_bytes};
}

/// Random, since a clock can start from the same time at each boot, and exact as a double.
std::uint64_t draw_run() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>(1, (std::uint64_t{1} << 53) - 1)(entropy);
}

}  // namespace

Publisher::Publisher(const Settings& settings)
    : port_(output_rules(settings), zmq::socket_type::xpub, kLinger),
      vector_length_(settings.output.spectrum_length),
      vectors_stream_(settings.input.name),
      ending_(fmt::format(R"(,"run":{}}})", draw_run())) {
  // Reports every subscription, but only the last departure from each prefix.
  socket().set(zmq::sockopt::xpub_verbose, 1);
  open_output(port_, kQueuedMessages);
  if (!settings.output.vectors_endpoint.empty()) {
    open_output(vectors_port_.emplace(vectors_rules(settings), zmq::socket_type::xpub, kLinger / 4), kQueuedVectors);
  }
}

Publisher::SubscriptionNews Publisher::take_subscriptions() {
  const bool overfull = queued_bytes_ > kShedAboveBytes;
  skipping_ &= overfull;
  port_.shed_peers(overfull);
  if (vectors_port_) vectors_port_->shed_peers(overfull);

  SubscriptionNews news;
  read_notices(socket(), [&](std::string_view prefix, bool wanted) {
    news.changed |= wanted ? subscriptions_.add(prefix) : subscriptions_.remove(prefix);
    news.status_wanted |= wanted && kStatusTopic.starts_with(prefix);
  });
  if (!vectors_port_) return news;
  read_notices(vectors_port_->socket(), [&](std::string_view prefix, bool wanted) {
    if (prefix.empty()) news.changed |= std::exchange(vectors_wanted_, wanted) != wanted;
  });
  return news;
}

bool Publisher::wants_power(const std::string& search) const { return subscriptions_.cover(power_topic(search)); }

bool Publisher::wants_spectrum(const std::string& stream) const {
  return (vectors_wanted_ && stream == vectors_stream_) || subscriptions_.cover(kSpectrumTopic);
}

void Publisher::on_detection(const Detection& detection) {
  const std::string topic = detection_topic(detection.search);
  send(topic, to_json(detection, next_seq_[topic]++));
}

void Publisher::on_signal(const Signal& signal) {
  const std::string topic = signal_topic(signal.search);
  send(topic, to_json(signal, next_seq_[topic]++));
}

void Publisher::on_power(const PowerArray& array) { publish_array(power_topic(array.search), array, pack(array)); }

void Publisher::on_spectrum(const PowerArray& array) {
  std::optional<zmq::message_t> powers = pack(array);
  if (vectors_port_ && vectors_wanted_ && array.stream == vectors_stream_ && powers) {
    if (std::exchange(vector_length_, array.power.size()) != array.power.size()) {
      spdlog::warn("output.vectors_endpoint now sends {} floats at a time; its readers need that vlen", vector_length_);
    }
    zmq::message_t shared;
    shared.copy(*powers);
    vectors_port_->socket().send(shared, zmq::send_flags::none);
  }
  publish_array(std::string(kSpectrumTopic), array, std::move(powers));
}

void Publisher::on_profile(const Profile& profile) {
  const std::string topic = profile_topic(profile.search);
  send(topic, to_json(profile, next_seq_[topic]++));
}

void Publisher::on_event(const Event& event) {
  const std::string topic(kEventTopic);
  send(topic, to_json(event, next_seq_[topic]++));
}

void Publisher::on_status(const Status& status) {
  const std::string topic(kStatusTopic);
  send(topic, to_json(status, next_seq_[topic]++));
}

std::optional<zmq::message_t> Publisher::pack(const PowerArray& array) {
  if (queued_bytes_ > kSkipAboveBytes) {
    if (!std::exchange(skipping_, true)) spdlog::warn("skipping arrays until the subscribers' queues have room");
    return std::nullopt;
  }
  return counted_part(queued_bytes_, array.power.size_bytes(),
                      [&](std::span<std::byte> out) { copy_finite(array.power, out); });
}

void Publisher::publish_array(const std::string& topic, const PowerArray& array, std::optional<zmq::message_t> powers) {
  const std::uint64_t seq = next_seq_[topic]++;
  if (!powers) return;
  send(topic, to_json(array, seq), zmq::send_flags::sndmore);
  socket().send(*powers, zmq::send_flags::none);
}

void Publisher::send(const std::string& topic, std::string object, zmq::send_flags last) {
  object.pop_back();
  object += ending_;
  const auto fill = [&](std::span<std::byte> out) { std::memcpy(out.data(), object.data(), out.size()); };
  socket().send(zmq::buffer(topic), zmq::send_flags::sndmore);
  socket().send(counted_part(queued_bytes_, object.size(), fill), last);
}

}  // namespace dechirp
