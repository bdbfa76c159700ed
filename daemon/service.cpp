#include "daemon/service.hpp"

#include <spdlog/spdlog.h>

#include "daemon/socket_watch.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "daemon/input_reader.hpp"
#include "daemon/reloader.hpp"
#include "daemon/scheduling.hpp"
#include "dechirp/error.hpp"
#include "dumps/dumper.hpp"
#include "io/zmq/control_directory.hpp"
#include "io/zmq/socket.hpp"
#include "pipeline/planning/plan.hpp"
#include "program/stop_signal.hpp"
#include "program/trace_file.hpp"
#include "program/workers.hpp"

namespace dechirp {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Clock = Engine::Clock;

/// How long the loop waits on the back end before it looks at the sockets again.
constexpr auto kBackendWait = 200us;
/// How long after a block it expects the next. Meanwhile it sleeps only in naps, or with `busy_poll` not at all,
/// because a core that has slept deeply starts with cold caches.
constexpr auto kExpectTime = 3ms;
constexpr auto kNap = 100us;
/// Half of the promised second, which leaves room for a slow turn.
constexpr Clock::duration kStatusInterval = 500ms;
constexpr auto kHoldPollInterval = 1ms;
constexpr auto kReloadPollInterval = 10ms;
/// With the publisher's linger, these keep an exit under 2 s.
constexpr auto kLastReadTime = 600ms;
constexpr auto kDrainTime = 1200ms;

/// Only a socket that was asked for is worth failing over.
std::unique_ptr<ControlListener> listen_for_control(const ConfigOptions& config, const ServiceSettings& service) {
  try {
    return claim_control_socket(service.control, {config.name(), config.overrides});
  } catch (const InputError& error) {
    if (!service.control.empty()) throw;
    spdlog::warn("dechirp ctl will not reach this service: {}", error.what());
    return nullptr;
  }
}

ControlReply to_control_reply(const DumpOutcome& outcome) {
  using enum ControlReply::Result;
  if (outcome.result == DumpOutcome::Result::written) return {done, outcome.detail};
  return {outcome.result == DumpOutcome::Result::refused ? refused : failed, outcome.detail};
}

/// One thread does everything, in turns: subscriptions, input, then the pipeline. It sleeps when none has work.
class Service {
 public:
  Service(asio::io_context& io, const ConfigOptions& config, const std::shared_ptr<const Settings>& settings,
          Trace* trace)
      : io_(io),
        config_(config),
        listener_(listen_for_control(config, settings->service)),
        outlets_(*settings),
        pipeline_(*settings, outlets_, {.trace = trace, .workers = &program_workers()}),
        reloader_(config, settings, pipeline_, outlets_, manager_),
        source_(open_live_source(*settings)),
        input_(*source_, pipeline_, outlets_),
        input_watch_(io, source_->descriptor(), [this] { wake(); }),
        output_watch_(io, outlets_.publisher().socket().get(zmq::sockopt::fd), [this] { wake(); }),
        status_timer_(io),
        nap_timer_(io),
        hold_timer_(io),
        reload_timer_(io) {
    if (listener_) control_.emplace(io, *listener_, std::bind_front(&Service::serve, this));
    dumper_ = start_dumper(*settings, pipeline_, outlets_, [this] { asio::post(io_, [this] { wake(); }); });
    outlets_.add(dumper_.get());
  }

  /// Returns when `io` is stopped.
  void run() {
    raise_priority(settings().service);
    const Status status = pipeline_.status();
    const ServiceFacts own = facts();
    spdlog::info("ready on {} ({}): {} at {} S/s from {}, results on {}{}", status.backend, status.device,
                 settings().input.format.name(), settings().input.sample_rate_hz, own.input_endpoint,
                 own.output_endpoint, listener_ ? ", control at " + listener_->path().string() : "");
    tick();
    io_.run();
  }

  void reload(const ControlAnswer& answer = {}) {
    reloader_.request(answer);
    follow_reload();
  }

  /// Searches what has already arrived, as far as the time allows, and publishes a last status.
  void drain() {
    manager_.stopping();
    const Clock::time_point start = Clock::now();
    const auto has_input = [this] { return input_.holds() || source_->has_message(); };
    while (Clock::now() < start + kLastReadTime && has_input()) {
      if (!source_->has_message()) source_->stop_waiting();
      work();
    }
    if (has_input()) {
      spdlog::warn("stopping with messages still unread, from index {} on", pipeline_.status().index);
    }
    pipeline_.push({.end = true});
    while (advance(kBackendWait) && Clock::now() < start + kDrainTime) continue;
    // Its last dumps belong in the last status.
    outlets_.remove(dumper_.get());
    dumper_.reset();

    const Status status = publish_status();
    outlets_.log().flush();
    spdlog::log(status.samples_pending == 0 ? spdlog::level::info : spdlog::level::warn,
                "stopped: {} samples received, {} processed, {} dropped, {} left unsearched, {} lost before arrival",
                status.samples_received, status.samples_processed, status.samples_dropped, status.samples_pending,
                status.samples_lost);
  }

 private:
  [[nodiscard]] const Settings& settings() const { return reloader_.settings(); }

  /// Also call it after publishing from outside a turn, which may have used up the output socket's wake-up.
  void wake() {
    if (!turn_posted_) turn();
  }

  void turn() {
    const bool more_input = work();
    turn_posted_ = more_input || busy_ || (settings().input.busy_poll && expects_block()) ||
                   has_message(outlets_.publisher().socket()) || input_.has_message();
    if (turn_posted_) {
      asio::post(io_, [this] { turn(); });
    } else {
      input_watch_.arm();
      output_watch_.arm();
      nap();
      if (input_.holds()) wake_after(hold_timer_, kHoldPollInterval);
    }
  }

  void wake_after(asio::steady_timer& timer, Clock::duration pause) {
    timer.expires_after(pause);
    timer.async_wait([this](boost::system::error_code error) {
      if (!error) wake();
    });
  }

  [[nodiscard]] bool expects_block() const { return Clock::now() < input_.last_block() + kExpectTime; }

  void nap() {
    if (!expects_block()) return;
    nap_timer_.expires_after(kNap);
    nap_timer_.async_wait([this](boost::system::error_code error) {
      if (error || turn_posted_) return;
      pipeline_.keep_warm();
      nap();
    });
  }

  /// Returns whether it left input for the next turn.
  bool work() {
    const Publisher::SubscriptionNews news = outlets_.publisher().take_subscriptions();
    if (news.changed) outlets_.order_arrays(settings(), pipeline_);
    if (news.status_wanted) publish_status();
    const bool more_input = input_.read(busy_);
    busy_ = advance(more_input ? 0us : kBackendWait);
    if (!busy_ && input_.take_end()) publish_status();
    if (!busy_ && settings().input.busy_poll && expects_block()) pipeline_.keep_warm();
    return more_input;
  }

  /// The pipeline may adopt a reload as it advances, which the dumper must know of before it looks at detections.
  bool advance(std::chrono::microseconds patience) {
    const bool busy = pipeline_.advance(patience);
    if (reloader_.busy()) reloader_.poll();
    if (dumper_) dumper_->poll();
    return busy;
  }

  void tick() {
    input_.check_silence(settings().service.silence_s);
    const Status status = publish_status();
    manager_.report(status, !reloader_.error().empty());
    outlets_.order_arrays(settings(), pipeline_);
    outlets_.log().tick();
    status_timer_.expires_after(std::min(kStatusInterval, manager_.report_interval()));
    status_timer_.async_wait([this](boost::system::error_code error) {
      if (!error) tick();
    });
    wake();
  }

  /// Each turn takes a reload further, and this sees that there are turns.
  void follow_reload() {
    wake();
    if (!reloader_.busy()) return;
    reload_timer_.expires_after(kReloadPollInterval);
    reload_timer_.async_wait([this](boost::system::error_code error) {
      if (!error) follow_reload();
    });
  }

  void serve(const ControlRequest& request, const ControlAnswer& answer) {
    if (request.command == ControlRequest::Command::status) {
      answer(status_reply(full_status(), facts(), settings().input));
    } else if (request.command == ControlRequest::Command::reload) {
      reload(answer);
    } else if (dumper_) {
      dumper_->request({request.index, request.time_ns, request.epoch, request.duration_s, request.comment},
                       [answer](const DumpOutcome& outcome) { answer(to_control_reply(outcome)); });
    } else {
      answer({ControlReply::Result::refused, "this service keeps no samples.\nAdd a [dump] table, and restart it."});
    }
    wake();
  }

  [[nodiscard]] ServiceFacts facts() {
    return {.name = listener_ ? listener_->path().stem().string() : "",
            .config = config_.file.empty() ? config_.preset : std::filesystem::absolute(config_.file).string(),
            .input_endpoint = source_->endpoint(),
            .output_endpoint = outlets_.publisher().socket().get(zmq::sockopt::last_endpoint),
            .reload_error = reloader_.error()};
  }

  [[nodiscard]] Status full_status() {
    Status status = pipeline_.status();
    const EventLog& log = outlets_.log();
    status.messages_rejected = log.rejections();
    status.last_rejection = log.last_rejection();
    status.dumps_written = log.count(Event::Kind::dump);
    status.dumps_failed = log.count(Event::Kind::dump_failed);
    status.input_silent = input_.silent();
    status.uptime_s = std::chrono::duration<double>(Clock::now() - started_).count();
    return status;
  }

  Status publish_status() {
    Status status = full_status();
    outlets_.on_status(status);
    return status;
  }

  asio::io_context& io_;
  const ConfigOptions& config_;
  ServiceManager manager_;
  /// What another service may have is claimed before kernels compile, so that a clash shows at once.
  std::unique_ptr<ControlListener> listener_;
  Outlets outlets_;
  Engine pipeline_;
  Reloader reloader_;
  /// Opened after the pipeline is ready, so that no backlog builds up while kernels compile.
  std::unique_ptr<LiveSource> source_;
  InputReader input_;
  SocketWatch input_watch_;
  SocketWatch output_watch_;
  asio::steady_timer status_timer_;
  asio::steady_timer nap_timer_;
  asio::steady_timer hold_timer_;
  asio::steady_timer reload_timer_;
  std::optional<ControlServer> control_;
  /// Last, since it may still answer a client as it ends.
  std::unique_ptr<Dumper> dumper_;

  Clock::time_point started_ = Clock::now();
  bool busy_ = false;
  bool turn_posted_ = false;
};

}  // namespace

int run_service(const ServiceOptions& options) {
  log_with_journal_priorities();
  if (options.check_only) {
    plan_searches(load_settings(options.config));
    spdlog::info("{} is valid", options.config.name());
    return kExitDone;
  }

  asio::io_context io(1);
  // A reload that is posted early runs when the loop does, by when there is a service.
  Service* running = nullptr;
  const StopSignal stop([&io] { io.stop(); }, [&] { asio::post(io, [&running] { running->reload(); }); });
  const auto settings = std::make_shared<const Settings>(load_settings(options.config));
  tune_process(settings->service);
  TraceFile trace(options.trace);
  Service service(io, options.config, settings, trace.trace());
  running = &service;
  service.run();
  service.drain();
  trace.write();
  return kExitDone;
}

}  // namespace dechirp
