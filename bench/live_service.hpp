#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "cli/child_service.hpp"
#include "config/settings.hpp"
#include "io/zmq/subscriber.hpp"
#include "signal/block.hpp"

namespace dechirp::bench {

using Clock = std::chrono::steady_clock;

/// Pushes blocks with full headers. It does not copy the samples, so that it is never what limits a stream.
class BlockPusher {
 public:
  BlockPusher(const std::string& endpoint, InputSettings stream);
  /// The samples must outlive the pusher. Throws if nothing is taken for a minute.
  void send(const Block& block);

 private:
  InputSettings stream_;
  zmq::context_t context_;
  zmq::socket_t socket_;
};

/// A dechirpd on free TCP ports of the loopback interface, and a thread that subscribes to it.
class LiveService {
 public:
  struct Sighting {
    std::int64_t index = 0;
    Clock::time_point time;
  };

  /// Returns once the service is ready. An `input_endpoint` replaces the free port.
  LiveService(const std::string& toml, const std::vector<std::string>& overrides,
              const std::string& input_endpoint = {});

  [[nodiscard]] const std::string& input_endpoint() const { return child_.input_endpoint(); }
  /// The latest status, once it is `wanted`. Throws if the service ends first.
  nlohmann::json wait_for_status(const std::function<bool(const nlohmann::json&)>& wanted);
  /// When each detection so far arrived here.
  [[nodiscard]] std::vector<Sighting> sightings() const;
  /// Of all its threads together.
  [[nodiscard]] double cpu_seconds() const;
  [[nodiscard]] std::optional<double> peak_memory_mb() const;

 private:
  void listen(const std::stop_token& stop);

  ChildService child_;
  Subscriber subscriber_;
  mutable std::mutex mutex_;
  std::condition_variable status_came_;
  nlohmann::json status_;
  std::vector<Sighting> sightings_;
  std::jthread listener_;
};

/// Calls `send` with a pusher to a thread that does nothing but take messages. `send` ends with an empty block, and
/// this returns the seconds from the call until that had arrived.
double time_bare_receiver(const InputSettings& stream, const std::function<void(BlockPusher&)>& send);

}  // namespace dechirp::bench
