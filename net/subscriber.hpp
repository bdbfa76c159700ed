#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

namespace dechirp {

struct Result {
  std::string topic;
  nlohmann::json object;
};

/// Receives a service's results, and logs a warning whenever `seq` shows that some were missed.
class Subscriber {
 public:
  Subscriber(const std::string& endpoint, const std::vector<std::string>& prefixes);

  /// Waits a tenth of a second at most. A message that is not a result is logged and skipped.
  std::optional<Result> receive();

 private:
  void follow(const std::string& topic, std::uint64_t seq);

  zmq::context_t context_;
  zmq::socket_t socket_;
  std::map<std::string, std::uint64_t> next_seq_;
};

}  // namespace dechirp
