#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <zmq.hpp>

#include "io/sinks/subscriptions.hpp"
#include "io/zmq/port.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// The service's output sockets. It never blocks: a subscriber that falls behind loses messages, and sees it in `seq`.
class Publisher final : public ResultSink {
 public:
  struct SubscriptionNews {
    bool changed = false;
    /// Someone has just subscribed to the status, and has none yet.
    bool status_wanted = false;
  };

  /// The settings are the first stream's.
  explicit Publisher(const Settings& settings);

  [[nodiscard]] zmq::socket_t& socket() { return port_.socket(); }
  /// Call it when `socket` is readable, and a few times a second besides: it also sees to the output of vectors, and to
  /// subscribers that hold too much.
  SubscriptionNews take_subscriptions();
  [[nodiscard]] bool wants_power(const std::string& search) const;
  [[nodiscard]] bool wants_spectrum(const std::string& stream) const;

  void on_detection(const Detection& detection) override;
  void on_signal(const Signal& signal) override;
  void on_power(const PowerArray& array) override;
  void on_spectrum(const PowerArray& array) override;
  void on_profile(const Profile& profile) override;
  void on_event(const Event& event) override;
  void on_status(const Status& status);

 private:
  /// Nothing if the queues hold too much already.
  std::optional<zmq::message_t> pack(const PowerArray& array);
  void publish_array(const std::string& topic, const PowerArray& array, std::optional<zmq::message_t> powers);
  /// Adds `run` to the object.
  void send(const std::string& topic, std::string object, zmq::send_flags last = zmq::send_flags::none);

  /// Of the messages in any subscriber's queue, each counted once. It outlives the ports, whose threads lower it.
  std::atomic<std::size_t> queued_bytes_ = 0;
  Port port_;
  Subscriptions subscriptions_;
  std::optional<Port> vectors_port_;
  bool skipping_ = false;
  bool vectors_wanted_ = false;
  std::size_t vector_length_;
  /// A bare vector cannot say whose it is, so only one stream has them.
  std::string vectors_stream_;
  std::map<std::string, std::uint64_t> next_seq_;
  /// The last field of every object, and the closing brace.
  std::string ending_;
};

}  // namespace dechirp
