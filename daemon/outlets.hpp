#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "daemon/coincidence.hpp"
#include "daemon/http/server.hpp"
#include "io/sinks/publisher.hpp"
#include "pipeline/engine.hpp"

namespace dechirp {

/// What all of a service's streams send their results to. Any thread may call it.
class Outlets {
 public:
  using News = Publisher::SubscriptionNews;

  /// `on_news` is called from `tend_subscribers`, which it should have called again.
  Outlets(const Settings& settings, std::function<void(News)> on_news);

  template <class Result>
  void publish(void (Publisher::*member)(const Result&), const Result& result) {
    const std::lock_guard lock(mutex_);
    (publisher_.*member)(result);
  }
  void on_status(const Status& status);
  /// Call it when `descriptor` is readable, and after publishing, which may have used that wake-up.
  void tend_subscribers();
  /// Has the pipeline compute the arrays that someone is waiting for, and no others.
  void order_arrays(const Settings& settings, bool page_wants_spectrum, Engine& pipeline);

  /// How many have been published. A status tells a subscriber that its subscriptions are in force, so a stream that
  /// finds this changed must order its arrays before it takes in another sample.
  [[nodiscard]] std::uint64_t statuses() const { return statuses_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }
  /// Null without [http].
  [[nodiscard]] HttpServer* server() { return server_.get(); }
  [[nodiscard]] Sightings& sightings() { return sightings_; }

 private:
  void take_subscriptions();

  std::mutex mutex_;
  std::atomic<std::uint64_t> statuses_ = 0;
  Publisher publisher_;
  int descriptor_;
  std::string endpoint_;
  std::function<void(News)> on_news_;
  std::unique_ptr<HttpServer> server_;
  Sightings sightings_;
};

}  // namespace dechirp
