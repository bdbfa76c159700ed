#include "net/subscriber.hpp"

#include <spdlog/spdlog.h>

#include <cstring>
#include <utility>

#include "net/access.hpp"
#include "net/socket.hpp"

namespace dechirp {

Subscriber::Subscriber(const std::string& endpoint, const std::vector<std::string>& prefixes, const ClientKeys& keys)
    : socket_(make_socket(context_, zmq::socket_type::sub)),
      monitor_(context_, socket_),
      refusals_(endpoint, keys, false) {
  socket_.set(zmq::sockopt::rcvtimeo, 100);
  use_client_keys(socket_, keys);
  attach(socket_, endpoint, false);
  for (const std::string& prefix : prefixes) socket_.set(zmq::sockopt::subscribe, prefix);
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
  result.missed = follow(result.topic, seq->get<std::uint64_t>());
  if (parts.size() == 3 && parts[2].size() >= sizeof(float)) {
    result.array.resize(parts[2].size() / sizeof(float));
    std::memcpy(result.array.data(), parts[2].data(), result.array.size() * sizeof(float));
  }
  return result;
}

std::uint64_t Subscriber::follow(const std::string& topic, std::uint64_t seq) {
  const std::uint64_t expected = std::exchange(next_seq_.try_emplace(topic, seq).first->second, seq + 1);
  if (seq > expected) spdlog::warn("missed {} message(s) on {}", seq - expected, topic);
  if (seq < expected) spdlog::warn("seq went back to {} on {}: the service has restarted", seq, topic);
  return seq > expected ? seq - expected : 0;
}

}  // namespace dechirp
