#include "daemon/http/stream_page.hpp"

#include "signal/json.hpp"

namespace dechirp::http {
namespace {

constexpr std::size_t kRememberedDetections = 500;
constexpr std::size_t kRememberedSignals = 200;
constexpr std::size_t kRememberedProfiles = 4;
constexpr std::size_t kRememberedEvents = 50;
constexpr std::chrono::milliseconds kHeartbeatInterval{500};

template <class Item>
void tell_each(Audience& audience, std::string_view name, const Numbered<Item>& news,
               std::size_t max_backlog_bytes = kMaxPageBacklogBytes) {
  std::uint64_t seq = news.first();
  for (const Item& item : news.items) {
    const auto make_json = [&] { return to_json(item, seq); };
    audience.tell(name, make_json, max_backlog_bytes);
    ++seq;
  }
}

}  // namespace

StreamPage::StreamPage(const Settings& settings)
    : name_(settings.input.name),
      samples_(settings),
      setup_(setup_json(settings)),
      run_(std::chrono::system_clock::now().time_since_epoch().count()) {}

Response StreamPage::from_samples(const Request& request) {
  if (request.path() == kSamplesPath) {
    return samples_.samples(request, {.detections = {detections_.items.begin(), detections_.items.end()},
                                      .signals = {signals_.begin(), signals_.end()}});
  }
  return samples_.picture(request, status_ ? &status_->status : nullptr);
}

void StreamPage::open(const std::shared_ptr<Stream>& stream) {
  Audience newcomer;
  newcomer.add(stream);
  newcomer.tell("hello", [&] {
    return hello_json(run_, {detections_.first(), events_.first(), rows_, signal_reports_});
  });
  newcomer.tell("setup", [&] { return setup_; });
  if (status_) newcomer.tell("status", [&] { return dechirp::to_json(status_->status, status_seq_); });
  tell_each(newcomer, "event", events_);
  tell_each(newcomer, "detection", detections_);
  tell_each(newcomer, "profile", profiles_);
  for (const Signal& signal : signals_) {
    const auto make_json = [&] { return dechirp::to_json(signal, 0); };
    newcomer.tell("earlier_signal", make_json, kMaxPageBacklogBytes * 3 / 4);
  }
  audience_.add(stream);
  inbox_.page_open = true;
  next_heartbeat_ = {};
}

void StreamPage::pass_on_signals() {
  Numbered<Signal> reports = inbox_.signals.take();
  signal_reports_ = reports.end;
  // Their samples were offered before they were reported.
  SampleStore* const store = samples_.store();
  if (store != nullptr) store->take_offers();
  tell_each(audience_, "signal", reports);
  for (Signal& signal : reports.items) {
    if (store != nullptr) store->keep_around(signal);
    std::erase_if(signals_, [&](const Signal& earlier) {
      return earlier.id == signal.id && earlier.epoch == signal.epoch && earlier.search == signal.search;
    });
    signals_.push_front(std::move(signal));
    if (signals_.size() > kRememberedSignals) signals_.pop_back();
  }
}

void StreamPage::tick() {
  inbox_.page_open = audience_.count() > 0;
  for (std::string& setup : inbox_.setups.take().items) {
    setup_ = std::move(setup);
    // A page cannot do without it, so it may pass the limit that holds other messages back.
    const auto make_json = [&] { return setup_; };
    audience_.tell("setup", make_json, 2 * kMaxPageBacklogBytes);
  }

  const Numbered<WaterfallRow> rows = inbox_.rows.take();
  tell_each(audience_, "spectrum", rows, kMaxSpectrumBacklogBytes);
  rows_ = rows.end;

  Numbered<Event> events = inbox_.events.take();
  tell_each(audience_, "event", events);
  events_.append(std::move(events), kRememberedEvents);

  Numbered<Detection> detections = inbox_.detections.take();
  tell_each(audience_, "detection", detections);
  detections_.append(std::move(detections), kRememberedDetections);
  pass_on_signals();

  Numbered<Profile> profiles = inbox_.profiles.take();
  tell_each(audience_, "profile", profiles, kMaxPageBacklogBytes / 2);
  profiles_.append(std::move(profiles), kRememberedProfiles);

  if (Numbered<TimedStatus> statuses = inbox_.statuses.take(); !statuses.items.empty()) {
    status_ = std::move(statuses.items.back());
    status_seq_ = statuses.first();
    audience_.tell("status", [&] { return dechirp::to_json(status_->status, status_seq_); });
  }
  if (Clock::now() >= next_heartbeat_) {
    next_heartbeat_ = Clock::now() + kHeartbeatInterval;
    audience_.tell("heartbeat", [&] {
      return heartbeat_json(judge_health(status_, Clock::now()),
                            {detections_.end, events_.end, rows_, signal_reports_});
    });
  }
}

}  // namespace dechirp::http
