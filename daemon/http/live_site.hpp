#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "config/limits.hpp"
#include "config/tables/http.hpp"
#include "daemon/http/stream_page.hpp"

namespace dechirp::http {

/// Answers requests. Those that concern one stream name it as `?stream=NAME`, or else mean the first.
class LiveSite final : public Site {
 public:
  explicit LiveSite(HttpSettings settings) : settings_(std::move(settings)) {}

  /// Any thread may call these three. A page is shown for as long as its stream holds it.
  void add(const std::shared_ptr<StreamPage>& page) { arrivals_.put(page); }
  void report(TimedStatus status) { statuses_.put(std::move(status)); }
  void count(Event::Kind kind) { ++event_counts_.at(static_cast<std::size_t>(kind)); }

  Response respond(const Request& request) override;
  void open(const std::shared_ptr<Stream>& stream) override;
  void tick() override;
  [[nodiscard]] std::chrono::milliseconds tick_interval() const override;
  void on_failure(const char* what) override;

 private:
  Response metrics();
  [[nodiscard]] Response status() const;
  Response of_stream(const Request& request);
  void take_status();
  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<StreamPage> page_of(std::string_view stream) const;
  [[nodiscard]] Health health() const { return judge_health(status_, std::chrono::steady_clock::now()); }

  HttpSettings settings_;
  Tray<std::weak_ptr<StreamPage>> arrivals_{2 * config::kMaxStreams};
  Tray<TimedStatus> statuses_{1};
  std::array<std::atomic<std::uint64_t>, kEventNames.size()> event_counts_{};

  std::vector<std::weak_ptr<StreamPage>> pages_;
  /// The one that the last request was for.
  std::weak_ptr<StreamPage> asked_for_;
  std::size_t open_pages_ = 0;
  std::optional<TimedStatus> status_;
  std::uint64_t status_seq_ = 0;
};

}  // namespace dechirp::http
