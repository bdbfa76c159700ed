#include "daemon/service.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <systemd/sd-daemon.h>

#include "daemon/socket_watch.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "cli/stop_signal.hpp"
#include "cli/trace_file.hpp"
#include "config/configuration.hpp"
#include "daemon/outlets.hpp"
#include "formats/replica_files.hpp"
#include "net/access.hpp"
#include "net/receiver.hpp"
#include "net/socket.hpp"
#include "pipeline/check.hpp"
#include "pipeline/pipeline.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Clock = Pipeline::Clock;

/// How long the loop waits on the back end before it looks at the sockets again.
constexpr auto kPatience = 200us;
/// How long it reads input before it looks at the back end again.
constexpr auto kReadBudget = 1ms;
/// How long after a block it expects the next. Meanwhile it sleeps only in naps, or with `busy_poll` not at all,
/// because a core that has slept deeply starts with cold caches.
constexpr auto kExpectTime = 3ms;
constexpr auto kNap = 100us;
/// Half of the promised second, which leaves room for a slow turn.
constexpr auto kStatusInterval = 500ms;
/// With the publisher's linger, these keep an exit under 2 s.
constexpr auto kLastReadTime = 600ms;
constexpr auto kDrainTime = 1200ms;

/// One thread does everything, in turns: subscriptions, input, then the pipeline. It sleeps when none has work.
class Service {
 public:
  Service(asio::io_context& io, const Settings& settings, Trace* trace)
      : io_(io),
        settings_(settings),
        outlets_(settings),
        pipeline_(settings, outlets_, trace),
        dumper_(start_dumper(settings, pipeline_, outlets_, [this] { asio::post(io_, [this] { wake(); }); })),
        receiver_(settings),
        input_watch_(io, receiver_.socket(), [this] { wake(); }),
        output_watch_(io, outlets_.publisher().socket(), [this] { wake(); }),
        status_timer_(io),
        nap_timer_(io) {
    outlets_.set_dumper(dumper_.get());
  }

  /// Returns when `io` is stopped.
  void run() {
    const Status status = pipeline_.status();
    spdlog::info("ready on {} ({}): {} at {} S/s from {}, results on {}", status.backend, status.device,
                 settings_.input.format.name(), settings_.input.sample_rate_hz,
                 receiver_.socket().get(zmq::sockopt::last_endpoint),
                 outlets_.publisher().socket().get(zmq::sockopt::last_endpoint));
    sd_notifyf(0, "READY=1\nSTATUS=Searching on %s", status.device.c_str());
    tick();
    io_.run();
  }

  /// Searches what has already arrived, as far as the time allows, and publishes a last status.
  void drain() {
    sd_notify(0, "STOPPING=1");
    const Clock::time_point start = Clock::now();
    while (Clock::now() < start + kLastReadTime && has_message(receiver_.socket())) work();
    if (has_message(receiver_.socket())) spdlog::warn("stopping with messages still unread");
    pipeline_.push({.end = true});
    while (pipeline_.advance(kPatience) && Clock::now() < start + kDrainTime) continue;

    if (dumper_) dumper_->poll();
    publish_status();
    const Status status = pipeline_.status();
    spdlog::log(status.samples_pending == 0 ? spdlog::level::info : spdlog::level::warn,
                "stopped: {} samples received, {} processed, {} dropped, {} left unsearched, {} lost before arrival",
                status.samples_received, status.samples_processed, status.samples_dropped, status.samples_pending,
                status.samples_lost);
  }

 private:
  void wake() {
    if (!turn_posted_) turn();
  }

  void turn() {
    work();
    turn_posted_ = busy_ || (settings_.input.busy_poll && expects_block()) ||
                   has_message(outlets_.publisher().socket()) || has_message(receiver_.socket());
    if (turn_posted_) {
      asio::post(io_, [this] { turn(); });
    } else {
      input_watch_.arm();
      output_watch_.arm();
      nap();
    }
  }

  [[nodiscard]] bool expects_block() const { return Clock::now() < last_block_ + kExpectTime; }

  void nap() {
    if (!expects_block()) return;
    nap_timer_.expires_after(kNap);
    nap_timer_.async_wait([this](boost::system::error_code error) {
      if (!error && !turn_posted_) nap();
    });
  }

  void work() {
    take_subscriptions();
    const bool more_input = read_input();
    busy_ = pipeline_.advance(more_input ? 0us : kPatience);
    if (dumper_) dumper_->poll();
    if (!busy_ && std::exchange(end_unreported_, false)) publish_status();
  }

  void take_subscriptions() {
    const Publisher::SubscriptionNews news = outlets_.publisher().take_subscriptions();
    if (news.changed) outlets_.order_arrays(settings_, pipeline_);
    if (news.status_wanted) publish_status();
  }

  /// Returns whether it stopped only because its time was up.
  bool read_input() {
    const Clock::time_point deadline = Clock::now() + kReadBudget;
    while (may_read() && receiver_.take()) {
      const Clock::time_point received = Clock::now();
      try {
        for (const Block& block : receiver_.decode()) {
          pipeline_.push(block, received);
          end_unreported_ |= block.end;
        }
        busy_ = true;
        last_block_ = received;
      } catch (const InputError& error) {
        outlets_.log().add_rejection(error.what());
      }
      if (received > deadline) return true;
    }
    return false;
  }

  /// A pipeline with nothing to do makes no room, so waiting on it would never end.
  [[nodiscard]] bool may_read() const {
    return settings_.input.on_overload == InputSettings::Overload::drop || !busy_ || pipeline_.has_room();
  }

  void tick() {
    publish_status();
    outlets_.order_arrays(settings_, pipeline_);
    outlets_.log().tick();
    status_timer_.expires_after(kStatusInterval);
    status_timer_.async_wait([this](boost::system::error_code error) {
      if (!error) tick();
    });
    // Sending may have used up the output socket's wake-up.
    wake();
  }

  void publish_status() {
    Status status = pipeline_.status();
    const EventLog& log = outlets_.log();
    status.messages_rejected = log.rejections();
    status.dumps_written = log.count(Event::Kind::dump);
    status.dumps_failed = log.count(Event::Kind::dump_failed);
    status.input_silent = Clock::now() > last_block_ + 2s;
    status.uptime_s = std::chrono::duration<double>(Clock::now() - started_).count();
    outlets_.on_status(status);
  }

  asio::io_context& io_;
  const Settings& settings_;
  Outlets outlets_;
  Pipeline pipeline_;
  std::unique_ptr<Dumper> dumper_;
  /// Opened after the pipeline is ready, so that no backlog builds up while kernels compile.
  Receiver receiver_;
  SocketWatch input_watch_;
  SocketWatch output_watch_;
  asio::steady_timer status_timer_;
  asio::steady_timer nap_timer_;

  Clock::time_point started_ = Clock::now();
  Clock::time_point last_block_;
  bool busy_ = false;
  bool turn_posted_ = false;
  bool end_unreported_ = false;
};

void tune_process() {
  // By default the kernel may stretch each short sleep on a device by 50 us.
  prctl(PR_SET_TIMERSLACK, 1000UL);
  // ZeroMQ allocates every message. Memory that went back to the system would cost a fault for each page of the next.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

}  // namespace

int run_service(const ServiceOptions& options) {
  Settings settings = Configuration::load(options.config.file, options.config.overrides).settings();
  check_access(settings);
  load_replica_files(settings);
  if (settings.searches.empty()) spdlog::warn("{} has no [[search]], so nothing will be detected", options.config.file);
  if (options.check_only) {
    check_plan(settings);
    spdlog::info("{} is valid", options.config.file);
    return kExitDone;
  }

  asio::io_context io(1);
  const StopSignal stop([&io] { io.stop(); });
  tune_process();
  TraceFile trace(options.trace);
  Service service(io, settings, trace.trace());
  service.run();
  service.drain();
  trace.write();
  return kExitDone;
}

}  // namespace dechirp
