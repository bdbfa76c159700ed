#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <thread>

#include "io/zmq/sender.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Reads in the service's status whether it rejects a sender's messages, of which the input socket tells nothing.
class RejectionWatch {
 public:
  /// Call before the first block is sent. The status comes from the `status_endpoint`, or if that is empty from the
  /// control socket of the service on this machine that has the sender's endpoint. Without either this does nothing.
  RejectionWatch(const Sender& sender, const SenderOptions& destination);

  /// Never waits. Warns of the first rejection, and throws InputError if the service has taken nothing at all.
  void check();
  /// Gives the service a moment to take or reject the `samples` that were sent.
  void await(std::int64_t samples);
  /// Throws if any was rejected.
  void conclude();

 private:
  struct Tally {
    std::uint64_t received = 0;
    std::uint64_t rejected = 0;
    Rejection last{};
  };
  using Reader = std::function<std::optional<Tally>()>;

  static std::optional<Tally> tally_of(const nlohmann::json& status);
  static Reader subscribe(const SenderOptions& destination);
  static Reader find_local_service(const SenderOptions& destination);
  void keep_reading(const std::stop_token& stop);
  void judge(const std::optional<Tally>& tally);

  const Sender& sender_;
  Reader read_;
  Tally first_;
  std::uint64_t received_ = 0;
  std::string cause_;

  std::mutex mutex_;
  std::condition_variable_any never_;
  std::optional<Tally> news_;
  std::atomic<bool> has_news_ = false;
  std::jthread thread_;
};

}  // namespace dechirp
