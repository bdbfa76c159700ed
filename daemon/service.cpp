#include "daemon/service.hpp"

#include <spdlog/spdlog.h>

#include "daemon/socket_watch.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "daemon/heap.hpp"
#include "daemon/reloader.hpp"
#include "daemon/scheduling.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/control_directory.hpp"
#include "pipeline/placement.hpp"
#include "program/stop_signal.hpp"
#include "program/trace_file.hpp"

namespace dechirp {
namespace {

namespace asio = boost::asio;
using Clock = Engine::Clock;

/// Half of the promised second, which leaves room for a slow turn.
constexpr Clock::duration kStatusInterval = std::chrono::milliseconds(500);
constexpr std::chrono::milliseconds kReloadPollInterval{10};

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

/// What the streams share: subscribers, the status, the control socket, reloads and systemd. No sample passes here.
class Service {
 public:
  Service(asio::io_context& io, const ConfigOptions& config, std::vector<Settings> streams, Heap& heap, Trace* trace)
      : io_(io),
        config_(config),
        heap_(heap),
        listener_(listen_for_control(config, streams.front().service)),
        outlets_(streams.front(), [this](Outlets::News news) { asio::post(io_, [this, news] { hear(news); }); }),
        streams_(std::move(streams), outlets_, trace, [this] { asio::post(io_, [this] { publish_status(); }); }),
        reloader_(config, streams_, manager_),
        output_watch_(io, outlets_.descriptor(), [this] { hear({}); }),
        status_timer_(io),
        reload_timer_(io) {
    if (listener_) control_.emplace(io, *listener_, std::bind_front(&Service::serve, this));
  }

  /// Returns when `io` is stopped.
  void run() {
    // A stream may have to wait for this thread's hold on the publisher.
    raise_priority(streams_.settings().front().service);
    announce(streams_.status());
    tick();
    io_.run();
  }

  void reload(const ControlAnswer& answer = {}) {
    if (!leaving_) reloader_.request(answer);
    follow_reload();
  }

  /// Searches what has already arrived, as far as the time allows, and publishes a last status.
  void drain() {
    manager_.stopping();
    const Status status = dated(streams_.drain());
    outlets_.on_status(status);
    // The answers to the last dumps.
    leaving_ = true;
    io_.restart();
    io_.poll();
    spdlog::log(status.samples_pending == 0 ? spdlog::level::info : spdlog::level::warn,
                "stopped: {} samples received, {} processed, {} dropped, {} left unsearched, {} lost before arrival",
                status.samples_received, status.samples_processed, status.samples_dropped, status.samples_pending,
                status.samples_lost);
  }

 private:
  void announce(const Status& status) {
    const auto describe = [](const Status& stream) {
      return fmt::format("on {} ({}): {} at {} S/s from {}", stream.backend, stream.device, stream.input.format.name(),
                         stream.input.sample_rate_hz, stream.endpoint);
    };
    const bool has_several = status.streams.size() > 1;
    for (const Status& stream : status.streams) {
      if (has_several) spdlog::info("stream \"{}\" is {}", stream.name, describe(stream));
    }
    spdlog::info("ready {}, results on {}{}",
                 has_several ? fmt::format("with {} streams", status.streams.size()) : describe(status.streams.front()),
                 outlets_.endpoint(), listener_ ? ", control at " + listener_->path().string() : "");
  }

  void hear(Outlets::News news) {
    if (leaving_) return;
    if (news.changed) streams_.tick();
    if (news.status_wanted) publish_status();
    outlets_.tend_subscribers();
    output_watch_.arm();
  }

  void tick() {
    if (leaving_) return;
    status_timer_.expires_after(std::min(kStatusInterval, manager_.report_interval()));
    status_timer_.async_wait([this](boost::system::error_code error) {
      if (!error) tick();
    });
    manager_.report(publish_status(), !reloader_.error().empty());
    heap_.tend(Clock::now());
  }

  void follow_reload() {
    if (leaving_) return;
    reloader_.poll();
    if (!reloader_.busy()) return;
    reload_timer_.expires_after(kReloadPollInterval);
    reload_timer_.async_wait([this](boost::system::error_code error) {
      if (!error) follow_reload();
    });
  }

  void serve(const ControlRequest& request, const ControlAnswer& answer) {
    if (leaving_) return;
    if (request.command == ControlRequest::Command::status)
      return answer(status_reply(dated(streams_.status()), facts()));
    if (request.command == ControlRequest::Command::reload) return reload(answer);
    streams_.dump(request,
                  [this, answer](const ControlReply& reply) { asio::post(io_, [answer, reply] { answer(reply); }); });
  }

  [[nodiscard]] ServiceFacts facts() const {
    return {.name = listener_ ? listener_->path().stem().string() : "",
            .config = config_.file.empty() ? config_.preset : std::filesystem::absolute(config_.file).string(),
            .output_endpoint = outlets_.endpoint(),
            .reload_error = reloader_.error()};
  }

  [[nodiscard]] Status dated(Status status) const {
    status.uptime_s = std::chrono::duration<double>(Clock::now() - started_).count();
    for (Status& stream : status.streams) stream.uptime_s = status.uptime_s;
    return status;
  }

  Status publish_status() {
    if (leaving_) return {};
    streams_.check_failures();
    Status status = dated(streams_.status());
    outlets_.on_status(status);
    hear({});
    return status;
  }

  asio::io_context& io_;
  const ConfigOptions& config_;
  Heap& heap_;
  ServiceManager manager_;
  /// What another service may have is claimed before kernels compile, so that a clash shows at once.
  std::unique_ptr<ControlListener> listener_;
  Outlets outlets_;
  StreamSet streams_;
  Reloader reloader_;
  SocketWatch output_watch_;
  asio::steady_timer status_timer_;
  asio::steady_timer reload_timer_;
  std::optional<ControlServer> control_;

  Clock::time_point started_ = Clock::now();
  /// The last status has gone out.
  bool leaving_ = false;
};

}  // namespace

int run_service(const ServiceOptions& options) {
  log_with_journal_priorities();
  if (options.check_only) {
    check_streams(options.config);
    spdlog::info("{} is valid", options.config.name());
    return kExitDone;
  }

  asio::io_context io(1);
  // A reload that is posted early runs when the loop does, by when there is a service.
  Service* running = nullptr;
  const StopSignal stop([&io] { io.stop(); }, [&] { asio::post(io, [&running] { running->reload(); }); });
  std::vector<Settings> streams = load_streams(options.config);
  Heap heap(streams.size());
  place_streams(streams);
  tune_process(streams.front().service);
  TraceFile trace(options.trace);
  Service service(io, options.config, std::move(streams), heap, trace.trace());
  running = &service;
  service.run();
  service.drain();
  trace.write();
  return kExitDone;
}

}  // namespace dechirp
