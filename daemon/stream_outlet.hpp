#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "daemon/event_log.hpp"
#include "daemon/outlets.hpp"

namespace dechirp {

/// Names one stream's results, and hands them to the publisher, its page and its dumper. The publisher goes first,
/// since latency ends there.
class StreamOutlet final : public ResultSink {
 public:
  StreamOutlet(const Settings& settings, Outlets& outlets);

  /// Null is none. It must last until it is replaced, or the last result has come.
  void set_dumper(ServiceSink* dumper) { delivery_.dumper = dumper; }
  [[nodiscard]] EventLog& log() { return log_; }
  [[nodiscard]] CoincidenceStage& coincidence() { return coincidence_; }

  void on_detection(const Detection& detection) override { coincidence_.add(named(detection)); }
  void on_signal(const Signal& signal) override { coincidence_.add(named(signal)); }
  void on_power(const PowerArray& array) override { delivery_.send(&Publisher::on_power, named(array)); }
  void on_spectrum(const PowerArray& array) override;
  void on_profile(const Profile& profile) override;
  void on_event(const Event& event) override;
  /// Like the first, these settings must last until the next.
  void on_reload(const Settings& settings);
  /// The pipeline has just taken in the samples from `index` on.
  void on_samples(const Engine& pipeline, std::int64_t index);

  /// The `reload` or `reload_failed` event since the last call.
  std::optional<Event> take_reload_event() { return std::exchange(reload_event_, std::nullopt); }
  void order_arrays(Engine& pipeline);
  /// Call it before the pipeline takes in a block.
  void heed_subscriptions(Engine& pipeline);
  /// Call it at the end of each turn.
  void tend_subscribers();

 private:
  /// What follows the coincidence stage.
  struct Delivery final : ResultSink {
    Delivery(Outlets& to, std::unique_ptr<PageSink> own_page) : outlets(to), page(std::move(own_page)) {}

    template <class Result>
    void send(void (Publisher::*member)(const Result&), const Result& result) {
      outlets.publish(member, result);
      has_published = true;
    }
    void on_detection(const Detection& detection) override;
    void on_signal(const Signal& signal) override;

    Outlets& outlets;
    /// Null without [http].
    std::unique_ptr<PageSink> page;
    ServiceSink* dumper = nullptr;
    bool has_published = false;
  };

  template <class Result>
  [[nodiscard]] Result named(Result result) const {
    result.stream = name_;
    return result;
  }

  const Settings* settings_;
  std::uint64_t statuses_heeded_ = 0;
  std::string name_;
  EventLog log_;
  Delivery delivery_;
  CoincidenceStage coincidence_;
  std::optional<Event> reload_event_;
};

}  // namespace dechirp
