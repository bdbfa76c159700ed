#include "io/zmq/subscriber.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "io/zmq/access.hpp"
#include "io/zmq/socket.hpp"
#include "io/zmq/topics.hpp"

namespace dechirp {

Subscriber::Subscriber(const std::string& endpoint, const std::vector<std::string>& prefixes, const ClientKeys& keys)
    : socket_(make_socket(context_, zmq::socket_type::sub)),
      monitor_(context_, socket_),
      refusals_(endpoint, keys, false),
      wants_status_(
          std::ranges::any_of(prefixes, [](const std::string& prefix) { return kStatusTopic.starts_with(prefix); })) {
  socket_.set(zmq::sockopt::rcvtimeo, 100);
  use_client_keys(socket_, keys);
  attach(socket_, endpoint, false);
  for (const std::string& prefix : prefixes) socket_.set(zmq::sockopt::subscribe, prefix);
  // It tells which run this is, however quiet the other topics are.
  if (!wants_status_) socket_.set(zmq::sockopt::subscribe, kStatusTopic);
}

std::optional<Result> Subscriber::receive() {
  std::vector<zmq::message_t> parts;
  if (!receive_parts(socket_, parts, 3, zmq::recv_flags::none)) {
    while (const std::optional<LinkEvent> event = monitor_.next()) refusals_.see(*event);
    refusals_.caught_up();
    return std::nullopt;
  }
  Result result{parts.front().to_string(), {}};
  if (parts.size() > 1) result.object = nlohmann::json::parse(parts[1].to_string_view(), nullptr, false);
  const auto seq = result.object.find("seq");
  if (seq == result.object.end() || !seq->is_number_unsigned()) {
    spdlog::warn("skipped a message that is not a topic and a JSON object with seq; is this a dechirpd's output?");
    return std::nullopt;
  }
  result.restarted = follow_run(result.object);
  if (result.topic == kStatusTopic && !wants_status_) return std::nullopt;
  follow_seq(result, seq->get<std::uint64_t>());
  if (parts.size() == 3 && parts[2].size() >= sizeof(float)) {
    result.array.resize(parts[2].size() / sizeof(float));
    std::memcpy(result.array.data(), parts[2].data(), result.array.size() * sizeof(float));
  }
  return result;
}

bool Subscriber::follow_run(const nlohmann::json& object) {
  const auto field = object.find("run");
  const std::uint64_t run = field != object.end() && field->is_number_unsigned() ? field->get<std::uint64_t>() : 0;
  if (std::exchange(run_, run).value_or(run) == run) return false;
  spdlog::warn("the service has restarted; the last messages before that may be lost uncounted");
  next_seq_.clear();
  expects_whole_run_ = true;
  return true;
}

void Subscriber::follow_seq(Result& result, std::uint64_t seq) {
  std::uint64_t& next = next_seq_.try_emplace(result.topic, expects_whole_run_ ? 0 : seq).first->second;
  if (seq < next) {
    spdlog::warn("seq went back to {} on {}: the service has restarted", seq, result.topic);
    result.restarted = true;
    next = 0;
  }
  result.missed = seq - std::exchange(next, seq + 1);
  if (result.missed > 0) spdlog::warn("missed {} message(s) on {}", result.missed, result.topic);
}

}  // namespace dechirp
