#include "daemon/stream_set.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "config/hints.hpp"
#include "daemon/restart_keys.hpp"
#include "daemon/status_totals.hpp"
#include "pipeline/workers.hpp"

namespace dechirp {
namespace {

/// With the time between statuses, it stays within the promised second.
constexpr std::chrono::milliseconds kStreamStatusPatience{400};
constexpr std::chrono::milliseconds kStatePollInterval{1};

std::string describe_failure(const StreamThread& stream) {
  return log_prefix(stream.settings->input) + stream.status().error;
}

}  // namespace

StreamSet::StreamSet(std::vector<Settings> streams, Outlets& outlets, Trace* trace, std::function<void()> on_news)
    : outlets_(outlets), on_news_(std::move(on_news)) {
  for (Settings& settings : streams)
    streams_.push_back(
        std::make_unique<StreamThread>(std::move(settings), outlets, std::exchange(trace, nullptr), on_news_));
  while (is_any(State::starting)) std::this_thread::sleep_for(kStatePollInterval);
  for (const Thread& stream : streams_) {
    if (stream->has_run()) continue;
    if (stream->settings->input.listed) spdlog::error("{}it could not start", log_prefix(stream->settings->input));
    stop();
    std::rethrow_exception(stream->failure());
  }
}

void StreamSet::change(std::vector<Settings> wanted) {
  wanted_ = std::move(wanted);
  for (const Thread& stream : streams_) {
    const auto next = std::ranges::find_if(
        wanted_, [&](const Settings& settings) { return has_same_input(*stream->settings, settings); });
    if (next == wanted_.end() || stream->state() == State::ended) {
      leaving_.insert(stream.get());
      stream->leave();
      continue;
    }
    const auto answer = std::make_shared<std::promise<ControlReply>>();
    reloads_[stream.get()] = answer->get_future();
    stream->settings = std::make_shared<const Settings>(*next);
    stream->post([settings = stream->settings, answer](StreamLoop& loop) {
      loop.reload(settings, [answer](const ControlReply& reply) { answer->set_value(reply); });
    });
  }
}

std::optional<ControlReply> StreamSet::poll_change() {
  // One that comes may want the endpoint of one that goes.
  if (std::ranges::any_of(leaving_, [](const StreamThread* stream) { return stream->state() != State::ended; }))
    return std::nullopt;
  if (!wanted_.empty()) start_arrivals();
  bool is_done = !is_any(State::starting);
  for (const Thread& stream : streams_) {
    const auto reload = reloads_.find(stream.get());
    if (reload == reloads_.end() || is_ready(reload->second) || stream->state() == State::ended) continue;
    stream->ask_for_status();
    is_done = false;
  }
  return is_done ? std::optional(outcome_of_change()) : std::nullopt;
}

void StreamSet::start_arrivals() {
  std::map<std::string, Thread> staying;
  for (Thread& stream : std::exchange(streams_, {})) {
    if (leaving_.erase(stream.get()) == 0) {
      const std::string name = stream->settings->input.name;
      staying[name] = std::move(stream);
      continue;
    }
    add_counts(departed_, stream->status());
    known_failures_.erase(stream.get());
    spdlog::info("{}it has gone", log_prefix(stream->settings->input));
  }
  for (Settings& settings : std::exchange(wanted_, {})) {
    Thread& own = staying[settings.input.name];
    streams_.push_back(own ? std::move(own)
                           : std::make_unique<StreamThread>(std::move(settings), outlets_, nullptr, on_news_));
  }
}

/// Its detail holds each stream's failure or warning.
ControlReply StreamSet::outcome_of_change() {
  ControlReply outcome;
  for (const Thread& stream : streams_) {
    ControlReply own;
    if (stream->state() == State::ended) {
      own = {ControlReply::Result::failed, describe_failure(*stream)};
    } else if (reloads_.contains(stream.get())) {
      own = reloads_.at(stream.get()).get();
    }
    outcome.result = std::max(outcome.result, own.result);
    if (!own.detail.empty()) outcome.detail += (outcome.detail.empty() ? "" : "\n") + own.detail;
  }
  reloads_.clear();
  return outcome;
}

void StreamSet::report_failed_reload(const std::string& why) {
  const auto running = std::ranges::find(streams_, State::running, &StreamThread::state);
  if (running != streams_.end()) (*running)->post([why](StreamLoop& loop) { loop.report_failed_reload(why); });
}

void StreamSet::tick() {
  for (const Thread& stream : streams_) stream->post(&StreamLoop::tick);
}

Status StreamSet::status() {
  std::vector<std::shared_future<void>> answers;
  answers.reserve(streams_.size());
  for (const Thread& stream : streams_) answers.push_back(stream->ask_for_status());
  const auto deadline = StreamThread::Clock::now() + kStreamStatusPatience;
  for (const std::shared_future<void>& answer : answers) {
    if (answer.valid()) answer.wait_until(deadline);
  }
  return latest_status();
}

Status StreamSet::latest_status() const {
  std::vector<Status> each;
  each.reserve(streams_.size());
  for (const Thread& stream : streams_) each.push_back(stream->status());
  return total_of(std::move(each), departed_);
}

void StreamSet::check_failures() {
  const bool is_any_left = is_any(State::running) || is_any(State::starting) || !wanted_.empty();
  for (const Thread& stream : streams_) {
    if (stream->state() != State::ended || !stream->failure() || !known_failures_.insert(stream.get()).second) continue;
    if (!is_any_left && stream->has_run()) std::rethrow_exception(stream->failure());
    spdlog::error("{}\nIt has stopped. A reload starts it again.", describe_failure(*stream));
  }
}

void StreamSet::dump(const ControlRequest& request, const ControlAnswer& answer) {
  StreamThread* stream = request.stream.empty() && streams_.size() == 1 ? streams_.front().get() : find(request.stream);
  if (stream == nullptr) {
    config::Words names;
    for (const Thread& each : streams_) names.emplace_back(each->settings->input.name);
    return answer({ControlReply::Result::refused,
                   "name one of the service's streams with --stream.\n" + config::suggest(request.stream, names)});
  }
  if (stream->state() != State::running) return answer({ControlReply::Result::failed, "that stream is not running."});
  stream->post([request, answer](StreamLoop& loop) { loop.dump(request, answer); });
}

Status StreamSet::drain() {
  stop();
  while (is_any(State::starting) || is_any(State::running)) std::this_thread::sleep_for(kStatePollInterval);
  return latest_status();
}

std::vector<Settings> StreamSet::settings() const {
  std::vector<Settings> all;
  all.reserve(streams_.size());
  for (const Thread& stream : streams_) all.push_back(*stream->settings);
  return all;
}

void StreamSet::stop() {
  for (const Thread& stream : streams_) stream->stop();
}

StreamThread* StreamSet::find(const std::string& name) const {
  for (const Thread& stream : streams_) {
    if (stream->settings->input.name == name) return stream.get();
  }
  return nullptr;
}

bool StreamSet::is_any(State state) const { return std::ranges::count(streams_, state, &StreamThread::state) > 0; }

}  // namespace dechirp
