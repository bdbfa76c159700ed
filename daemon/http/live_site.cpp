#include "daemon/http/live_site.hpp"

#include <spdlog/spdlog.h>

#include <ranges>

#include "daemon/http/access.hpp"
#include "daemon/http/metrics.hpp"
#include "daemon/http/page_files.hpp"
#include "daemon/http/query.hpp"
#include "signal/json.hpp"

namespace dechirp::http {
namespace {

constexpr std::chrono::milliseconds kPageTick{40};
constexpr std::chrono::milliseconds kIdleTick{500};

}  // namespace

Response LiveSite::respond(const Request& request) {
  tick();
  if (std::optional<Response> refused = refusal(request, settings_)) return *refused;
  const std::string_view path = request.path();
  if (path == "/metrics") return metrics();
  if (path == "/status") return status();
  if (path == kPicturePath || path == kSamplesPath || path == "/stream") return of_stream(request);
  if (path == "/healthz") {
    const Health now = health();
    return {now.good ? 200U : 503U, std::string(now.text) + '\n'};
  }
  if (path.starts_with('/')) {
    if (const auto file = page_file(path == "/" ? "index.html" : path.substr(1))) {
      return {200, std::string(file->text), file->content_type};
    }
  }
  return {404, "There is nothing here. Try /, /status, /metrics or /healthz.\n"};
}

Response LiveSite::metrics() {
  ServerFigures figures{.healthy = health().good, .pages = open_pages_};
  std::copy(event_counts_.begin(), event_counts_.end(), figures.events.begin());
  return {200, metrics_text(figures, status_ ? &status_->status : nullptr), "text/plain; version=0.0.4; charset=utf-8"};
}

Response LiveSite::status() const {
  if (!status_) return {503, std::string(health().text) + '\n'};
  // An old status must not vouch for a service that has stopped sending them.
  Status latest = status_->status;
  latest.healthy = health().good;
  return {200, dechirp::to_json(latest, status_seq_) + '\n', "application/json"};
}

Response LiveSite::of_stream(const Request& request) {
  const std::shared_ptr<StreamPage> page = page_of(Query(request.target).text("stream"));
  if (!page) return {404, "No such stream is running. /status lists the streams.\n"};
  asked_for_ = page;
  if (request.path() == "/stream") {
    if (open_pages_ < settings_.max_clients) return {.content_type = "text/event-stream", .endless = true};
    return {503, "Too many pages are open. Close one, or raise http.max_clients.\n"};
  }
  Response response = page->from_samples(request);
  // Its stream may go meanwhile.
  if (response.later) response.later = [page, later = std::move(response.later)] { return later(); };
  return response;
}

std::shared_ptr<StreamPage> LiveSite::page_of(std::string_view stream) const {
  if (stream.empty() && status_) {
    const auto running = std::ranges::find(status_->status.streams, "", &Status::error);
    if (running != status_->status.streams.end()) stream = running->name;
  }
  for (const std::weak_ptr<StreamPage>& weak : pages_ | std::views::reverse) {
    std::shared_ptr<StreamPage> page = weak.lock();
    if (page && (stream.empty() || page->name() == stream)) return page;
  }
  return nullptr;
}

void LiveSite::open(const std::shared_ptr<Stream>& stream) {
  const std::shared_ptr<StreamPage> page = asked_for_.lock();
  if (!page) return;
  page->open(stream);
  ++open_pages_;
}

void LiveSite::take_status() {
  Numbered<TimedStatus> statuses = statuses_.take();
  if (statuses.items.empty()) return;
  status_ = std::move(statuses.items.back());
  status_seq_ = statuses.first();
  const Status& whole = status_->status;
  for (const Status& stream : whole.streams) {
    const std::shared_ptr<StreamPage> page = page_of(stream.name);
    if (!page) continue;
    page->inbox().statuses.put({stream, status_->at});
    page->audience().tell("streams", [&] { return streams_json(whole); });
  }
}

void LiveSite::tick() {
  std::erase_if(pages_, [](const std::weak_ptr<StreamPage>& page) { return page.expired(); });
  for (std::weak_ptr<StreamPage>& page : arrivals_.take().items) pages_.push_back(std::move(page));
  take_status();
  open_pages_ = 0;
  for (const std::weak_ptr<StreamPage>& weak : pages_) {
    const std::shared_ptr<StreamPage> page = weak.lock();
    if (!page) continue;
    page->tick();
    open_pages_ += page->audience().count();
  }
}

std::chrono::milliseconds LiveSite::tick_interval() const { return open_pages_ > 0 ? kPageTick : kIdleTick; }

void LiveSite::on_failure(const char* what) { spdlog::error("the HTTP server could not answer: {}", what); }

}  // namespace dechirp::http
