#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "io/zmq/keys.hpp"
#include "io/zmq/monitor.hpp"
#include "io/zmq/refusals.hpp"

namespace dechirp {

struct Result {
  std::string topic;
  nlohmann::json object;
  /// The third part, of `power/` and `spectrum/`.
  std::vector<float> array{};
  /// How many messages on this topic `seq` shows were lost just before this one.
  std::uint64_t missed = 0;
  /// This is the first message since the service restarted. Without `run`, each topic tells of that by itself.
  bool restarted = false;
};

/// Receives a service's results, and logs a warning whenever some were missed or the service has restarted.
class Subscriber {
 public:
  Subscriber(const std::string& endpoint, const std::vector<std::string>& prefixes, const ClientKeys& keys = {});

  /// Waits a tenth of a second at most. A message that is not a result is logged and skipped. Throws InputError if
  /// the service refuses this client.
  std::optional<Result> receive();

 private:
  /// Returns whether the object is the first of another run.
  bool follow_run(const nlohmann::json& object);
  void follow_seq(Result& result, std::uint64_t seq);

  zmq::context_t context_;
  zmq::socket_t socket_;
  Monitor monitor_;
  Refusals refusals_;
  std::map<std::string, std::uint64_t> next_seq_;
  bool wants_status_;
  /// Empty before the first message, and 0 for a service too old to state it.
  std::optional<std::uint64_t> run_;
  /// The run began after the subscription, so all that it has published was due.
  bool expects_whole_run_ = false;
};

}  // namespace dechirp
