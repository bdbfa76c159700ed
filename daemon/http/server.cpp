#include "daemon/http/server.hpp"

#include <spdlog/spdlog.h>

#include <system_error>

#include "daemon/http/listener.hpp"
#include "daemon/http/live_site.hpp"
#include "dechirp/error.hpp"
#include "pipeline/engine.hpp"

namespace dechirp {
namespace {

/// A failover's cause may be a whole build log.
constexpr std::size_t kMaxShownDetailBytes = 2000;

/// A stream's side of the inbox.
class InboxSink final : public PageSink {
 public:
  InboxSink(const Settings& settings, http::LiveSite& site)
      : site_(site), page_(std::make_shared<http::StreamPage>(settings)), inbox_(page_->inbox()) {
    site.add(page_);
  }

  void on_detection(const Detection& detection) override { inbox_.detections.put(detection); }

  void on_signal(const Signal& signal) override { inbox_.signals.put(signal); }

  void on_samples(const Engine& pipeline, std::int64_t index) override {
    if (page_->store() == nullptr) return;
    const std::vector<HeldEpoch> held = pipeline.held();
    if (!held.empty()) page_->store()->offer(held.back(), pipeline.recall(held.back().epoch, index, held.back().end));
  }

  void on_spectrum(const PowerArray& array) override {
    if (!wants_spectrum()) return;
    if (std::optional<http::WaterfallRow> row = reducer_.add(array)) inbox_.rows.put(std::move(*row));
  }

  void on_profile(const Profile& profile) override { inbox_.profiles.put(profile); }

  void on_event(const Event& event) override {
    site_.count(event.kind);
    Event brief = event;
    brief.detail = event.detail.substr(0, kMaxShownDetailBytes);
    inbox_.events.put(std::move(brief));
  }

  void on_reload(const Settings& settings) override { inbox_.setups.put(http::setup_json(settings)); }

  [[nodiscard]] bool wants_spectrum() const override { return inbox_.page_open; }

 private:
  http::LiveSite& site_;
  std::shared_ptr<http::StreamPage> page_;
  http::Inbox& inbox_;
  http::WaterfallReducer reducer_;
};

class LiveServer final : public HttpServer {
 public:
  explicit LiveServer(const HttpSettings& http)
      : site_(http), listener_(http.listen.host, http.listen.port.value_or(0), site_) {
    spdlog::info("live page on http://{}/", Authority{http.listen.host, listener_.port()}.text());
  }

  std::unique_ptr<PageSink> add_page(const Settings& stream) override {
    return std::make_unique<InboxSink>(stream, site_);
  }
  void on_status(const Status& status) override { site_.report({status, std::chrono::steady_clock::now()}); }

 private:
  http::LiveSite site_;
  /// Last, because its thread uses the site.
  http::Listener listener_;
};

}  // namespace

std::unique_ptr<HttpServer> start_http_server(const Settings& settings) {
  if (!settings.http) return nullptr;
  try {
    return std::make_unique<LiveServer>(*settings.http);
  } catch (const std::system_error& error) {
    const std::string cause =
        fmt::format("cannot listen on {}: {}.", settings.http->listen.text(), error.code().message());
    if (error.code() == std::errc::address_in_use) {
      throw std::runtime_error(cause + "\nStop the program that holds the port, or give http.listen another.");
    }
    throw InputError(cause + "\nGive http.listen an address of this machine, and a port above 1023.");
  }
}

}  // namespace dechirp
