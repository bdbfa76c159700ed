#include "daemon/stream_loop.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>

#include "daemon/scheduling.hpp"
#include "program/workers.hpp"

namespace dechirp {
namespace {

using namespace std::chrono_literals;

/// How long the loop waits on the back end before it looks at the socket again. It waits as long again for each further
/// so many streams, so that together they wake no more often.
constexpr auto kBackendWait = 200us;
constexpr std::uint32_t kPromptStreams = 8;
/// How long after a block it expects the next. Meanwhile it sleeps only in naps, or with `busy_poll` not at all,
/// because a core that has slept deeply starts with cold caches.
constexpr auto kExpectTime = 3ms;
constexpr auto kNap = 100us;
constexpr auto kHoldPollInterval = 1ms;
/// With the publisher's linger, these keep an exit under 2 s.
constexpr auto kLastReadTime = 600ms;
constexpr auto kDrainTime = 1200ms;

ControlReply to_control_reply(const DumpOutcome& outcome) {
  using enum ControlReply::Result;
  if (outcome.result == DumpOutcome::Result::written) return {done, outcome.detail};
  return {outcome.result == DumpOutcome::Result::refused ? refused : failed, outcome.detail};
}

}  // namespace

StreamLoop::StreamLoop(boost::asio::io_context& io, std::shared_ptr<const Settings> settings, Outlets& outlets,
                       Trace* trace, OnStatus on_end)
    : io_(io),
      settings_(std::move(settings)),
      history_s_(settings_->input.history_s),
      on_end_(std::move(on_end)),
      outlet_(*settings_, outlets),
      pipeline_(*settings_, outlet_, {.trace = trace, .workers = &program_workers()}),
      source_(open_live_source(*settings_)),
      input_(*source_, pipeline_, outlet_),
      input_watch_(io, source_->descriptor(), [this] { wake(); }),
      nap_timer_(io),
      hold_timer_(io) {
  dumper_ = start_dumper(*settings_, pipeline_, outlet_, [this] { boost::asio::post(io_, [this] { wake(); }); });
  outlet_.set_dumper(dumper_.get());
  raise_priority(settings_->service);
}

void StreamLoop::tick() {
  input_.check_silence(settings_->service.silence_s);
  outlet_.order_arrays(pipeline_);
  outlet_.log().tick();
  wake();
}

Status StreamLoop::status() {
  Status status = pipeline_.status();
  const EventLog& log = outlet_.log();
  status.messages_rejected = log.rejections();
  status.last_rejection = log.last_rejection();
  status.packets = source_->packets();
  status.dumps_written = log.count(Event::Kind::dump);
  status.dumps_failed = log.count(Event::Kind::dump_failed);
  status.input_silent = input_.silent();
  status.name = settings_->input.name;
  status.endpoint = source_->endpoint();
  status.device_index = settings_->compute.device_index;
  outlet_.coincidence().describe(status);
  return status;
}

void StreamLoop::reload(std::shared_ptr<const Settings> settings, ControlAnswer answer) {
  pipeline_.reload(*settings);
  building_ = std::move(settings);
  reload_answer_ = std::move(answer);
  wake();
}

void StreamLoop::follow_reload() {
  const std::optional<Event> outcome = outlet_.take_reload_event();
  if (!outcome) return;
  const std::shared_ptr<const Settings> built = std::move(building_);
  if (outcome->kind == Event::Kind::reload_failed)
    return reload_answer_(
        {ControlReply::Result::failed, log_prefix(built->input) + "the old searches run on: " + outcome->detail});
  outlet_.on_reload(*built);
  outlet_.order_arrays(pipeline_);
  settings_ = built;
  ControlReply reply;
  if (built->input.history_s > history_s_) {
    reply.detail = fmt::format("{}Dumps now ask for {:.4g} s of history, but it stays at {:.4g} s until a restart.",
                               log_prefix(built->input), built->input.history_s, history_s_);
    // Nobody waits for the answer to a signal.
    spdlog::warn("{}", reply.detail);
  }
  reload_answer_(reply);
}

void StreamLoop::report_failed_reload(const std::string& why) {
  const Status status = pipeline_.status();
  outlet_.on_event({.kind = Event::Kind::reload_failed, .epoch = status.epoch, .index = status.index, .detail = why});
  outlet_.take_reload_event();
  wake();
}

void StreamLoop::dump(const ControlRequest& request, const ControlAnswer& answer) {
  if (!dumper_)
    return answer(
        {ControlReply::Result::refused, "this service keeps no samples.\nAdd a [dump] table, and restart it."});
  dumper_->request({request.index, request.time_ns, request.epoch, request.duration_s, request.comment},
                   [answer](const DumpOutcome& outcome) { answer(to_control_reply(outcome)); });
  wake();
}

Status StreamLoop::drain(const std::atomic<bool>& hurried) {
  const Clock::time_point start = Clock::now();
  const auto has_input = [this] { return input_.holds() || source_->has_message(); };
  while (Clock::now() < start + kLastReadTime && has_input()) {
    if (!source_->has_message()) source_->stop_waiting();
    work();
  }
  if (has_input()) {
    spdlog::warn("{}stopping with messages still unread, from index {} on", log_prefix(settings_->input),
                 pipeline_.status().index);
  }
  pipeline_.push({.end = true});
  while (advance(kBackendWait) && (!hurried || Clock::now() < start + kDrainTime)) continue;
  outlet_.coincidence().release(Clock::time_point::max());
  if (dumper_) dumper_->poll();
  // Its last dumps belong in the last status.
  outlet_.set_dumper(nullptr);
  dumper_.reset();
  outlet_.log().flush();
  return status();
}

void StreamLoop::wake() {
  if (!turn_posted_) turn();
}

void StreamLoop::turn() {
  const bool more_input = work();
  turn_posted_ = more_input || busy_ || (settings_->input.busy_poll && expects_block()) || input_.has_message();
  if (turn_posted_) return static_cast<void>(boost::asio::post(io_, [this] { turn(); }));
  input_watch_.arm();
  nap();
  if (input_.holds()) return wake_at(hold_timer_, Clock::now() + kHoldPollInterval);
  if (const std::optional<Clock::time_point> due = outlet_.coincidence().due()) wake_at(hold_timer_, *due);
}

/// Returns whether it left input for the next turn.
bool StreamLoop::work() {
  const bool more_input = input_.read(busy_);
  busy_ = advance(more_input ? 0us : kBackendWait * (1 + settings_->compute.streams_on_host / kPromptStreams));
  outlet_.tend_subscribers();
  if (!busy_ && !outlet_.coincidence().due() && input_.take_end()) on_end_(status());
  if (!busy_ && settings_->input.busy_poll && expects_block()) pipeline_.keep_warm();
  return more_input;
}

/// The pipeline may adopt a reload as it advances, which the dumper must know of before it looks at detections.
bool StreamLoop::advance(std::chrono::microseconds patience) {
  const bool busy = pipeline_.advance(patience);
  outlet_.coincidence().release(Clock::now());
  if (building_) follow_reload();
  if (dumper_) dumper_->poll();
  return busy;
}

void StreamLoop::wake_at(boost::asio::steady_timer& timer, Clock::time_point time) {
  timer.expires_at(time);
  timer.async_wait([this](boost::system::error_code error) {
    if (!error) wake();
  });
}

bool StreamLoop::expects_block() const { return Clock::now() < input_.last_block() + kExpectTime; }

/// Streams that share a host keep it awake between them.
void StreamLoop::nap() {
  if (!expects_block() || settings_->compute.streams_on_host > 1) return;
  nap_timer_.expires_after(kNap);
  nap_timer_.async_wait([this](boost::system::error_code error) {
    if (error || turn_posted_) return;
    pipeline_.keep_warm();
    nap();
  });
}

}  // namespace dechirp
