#include "net/subscriber.hpp"

#include <spdlog/spdlog.h>

#include "net/socket.hpp"

namespace dechirp {

Subscriber::Subscriber(const std::string& endpoint, const std::vector<std::string>& prefixes)
    : socket_(make_socket(context_, zmq::socket_type::sub)) {
  socket_.set(zmq::sockopt::rcvtimeo, 100);
  attach(socket_, endpoint, false);
  for (const std::string& prefix : prefixes) socket_.set(zmq::sockopt::subscribe, prefix);
}

std::optional<Result> Subscriber::receive() {
  std::vector<zmq::message_t> parts;
  if (!receive_parts(socket_, parts, 2, zmq::recv_flags::none)) return std::nullopt;
  Result result{parts.front().to_string(), nlohmann::json::parse(parts.back().to_string_view(), nullptr, false)};
  const auto seq = result.object.find("seq");
  if (parts.size() < 2 || seq == result.object.end() || !seq->is_number_unsigned()) {
    spdlog::warn("skipped a message that is not a topic and a JSON object with seq; is this a dechirpd's output?");
    return std::nullopt;
  }
  follow(result.topic, seq->get<std::uint64_t>());
  return result;
}

void Subscriber::follow(const std::string& topic, std::uint64_t seq) {
  std::uint64_t& expected = next_seq_.try_emplace(topic, seq).first->second;
  if (seq > expected) spdlog::warn("missed {} message(s) on {}", seq - expected, topic);
  if (seq < expected) spdlog::warn("seq went back to {} on {}: the service has restarted", seq, topic);
  expected = seq + 1;
}

}  // namespace dechirp
