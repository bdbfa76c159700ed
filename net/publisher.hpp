#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "pipeline/status.hpp"
#include "signal/result_sink.hpp"

namespace dechirp {

/// The service's output socket. It never blocks: a subscriber that falls behind loses messages, and sees it in `seq`.
class Publisher final : public ResultSink {
 public:
  struct SubscriptionNews {
    bool changed = false;
    /// Someone has just subscribed to the status, and has none yet.
    bool status_wanted = false;
  };

  explicit Publisher(const Settings& settings);

  [[nodiscard]] zmq::socket_t& socket() { return socket_; }
  SubscriptionNews take_subscriptions();
  [[nodiscard]] bool has_subscriber(std::string_view topic) const;

  void on_detection(const Detection& detection) override;
  void on_power(const PowerArray& array) override;
  void on_spectrum(const PowerArray& array) override;
  void on_event(const Event& event) override;
  void publish_status(const Status& status);

 private:
  void publish_array(const std::string& topic, const PowerArray& array);
  void send(const std::string& topic, const std::string& object, zmq::send_flags last = zmq::send_flags::none);

  zmq::context_t context_;
  zmq::socket_t socket_;
  std::set<std::string, std::less<>> prefixes_;
  std::map<std::string, std::uint64_t> next_seq_;
};

}  // namespace dechirp
