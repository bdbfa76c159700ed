#pragma once

#include <atomic>
#include <list>
#include <optional>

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

/// All that a stream's thread and the listener's share. The stream only copies into it and wakes nobody.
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
  std::atomic<bool> page_open = false;
};

/// What the page shows of one stream. It passes what the inbox holds to the browsers that have it open.
class StreamPage {
 public:
  explicit StreamPage(const Settings& settings);

  /// These two are for the stream's thread, and the rest for the listener's.
  [[nodiscard]] Inbox& inbox() { return inbox_; }
  [[nodiscard]] SampleStore* store() { return samples_.store(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Audience& audience() { return audience_; }
  /// For kPicturePath and kSamplesPath.
  Response from_samples(const Request& request);
  void open(const std::shared_ptr<Stream>& stream);
  void tick();

 private:
  using Clock = std::chrono::steady_clock;

  void pass_on_signals();

  std::string name_;
  Inbox inbox_;
  SampleRoutes samples_;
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
