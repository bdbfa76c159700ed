#pragma once

#include <array>
#include <atomic>
#include <list>
#include <optional>

#include "config/tables/http.hpp"
#include "daemon/http/audience.hpp"
#include "daemon/http/health.hpp"
#include "daemon/http/messages.hpp"
#include "daemon/http/sample_routes.hpp"
#include "daemon/http/site.hpp"
#include "daemon/http/tray.hpp"
#include "daemon/http/waterfall.hpp"
#include "dechirp/profile.hpp"
#include "signal/event.hpp"

namespace dechirp::http {

/// All that the service's thread and the listener's share. The service only copies into it and wakes nobody.
/// Its items are of bounded size, so it is bounded in bytes: a few megabytes.
struct Inbox {
  Tray<Detection> detections{4096};
  Tray<Signal> signals{1024};
  Tray<Profile> profiles{32};
  Tray<Event> events{256};
  Tray<WaterfallRow> rows{256};
  Tray<TimedStatus> statuses{1};
  /// From `setup_json`.
  Tray<std::string> setups{1};
  std::array<std::atomic<std::uint64_t>, kEventNames.size()> event_counts{};
  std::atomic<bool> page_open = false;
};

/// Answers requests, and passes what the inbox holds to the open pages.
class LiveSite final : public Site {
 public:
  LiveSite(Inbox& inbox, SampleRoutes& samples, HttpSettings settings, std::string setup);

  Response respond(const Request& request) override;
  void open(const std::shared_ptr<Stream>& stream) override;
  void tick() override;
  [[nodiscard]] std::chrono::milliseconds tick_interval() const override;
  void on_failure(const char* what) override;

 private:
  using Clock = std::chrono::steady_clock;

  Response metrics();
  [[nodiscard]] Response status() const;
  Response from_samples(const Request& request);
  void pass_on_signals();
  [[nodiscard]] Health health() const { return judge_health(status_, Clock::now()); }

  Inbox& inbox_;
  SampleRoutes& samples_;
  HttpSettings settings_;
  std::string setup_;
  std::int64_t run_;
  Audience audience_;
  std::optional<TimedStatus> status_;
  std::uint64_t status_seq_ = 0;
  /// The latest, for a page that has just opened.
  Numbered<Detection> detections_;
  Numbered<Event> events_;
  Numbered<Profile> profiles_;
  /// The last report of each, newest first.
  std::list<Signal> signals_;
  std::uint64_t signal_reports_ = 0;
  std::uint64_t rows_ = 0;
  Clock::time_point next_heartbeat_;
};

}  // namespace dechirp::http
