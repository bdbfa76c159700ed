#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "net/keys.hpp"
#include "net/monitor.hpp"
#include "net/refusals.hpp"

namespace dechirp {

struct Result {
  std::string topic;
  nlohmann::json object;
  /// The third part, of `power/` and `spectrum/`.
  std::vector<float> array{};
  /// How many messages on this topic `seq` shows were lost just before this one.
  std::uint64_t missed = 0;
};

/// Receives a service's results, and logs a warning whenever `seq` shows that some were missed.
class Subscriber {
 public:
  Subscriber(const std::string& endpoint, const std::vector<std::string>& prefixes, const ClientKeys& keys = {});

  /// Waits a tenth of a second at most. A message that is not a result is logged and skipped. Throws InputError if
  /// the service refuses this client.
  std::optional<Result> receive();

 private:
  /// Returns how many were missed.
  std::uint64_t follow(const std::string& topic, std::uint64_t seq);

  zmq::context_t context_;
  zmq::socket_t socket_;
  Monitor monitor_;
  Refusals refusals_;
  std::map<std::string, std::uint64_t> next_seq_;
};

}  // namespace dechirp
