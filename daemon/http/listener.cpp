// The only file that includes Beast, which is slow to compile.
#include "daemon/http/listener.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <functional>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

// Boost 1.74's Asio uses <utility> without including it.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

namespace dechirp::http {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::array<std::pair<const char*, const char*>, 8> kFixedHeaders{{
    {"Allow", "GET, HEAD"},
    {"Cache-Control", "no-store"},
    {"Connection", "close"},
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
     "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    // nginx would otherwise hold a stream back.
    {"X-Accel-Buffering", "no"},
    {"X-Content-Type-Options", "nosniff"},
}};
/// The kernel would queue megabytes, and a page that had stalled would then replay minutes of the past.
constexpr int kStreamSocketBytes = 128 << 10;
constexpr std::size_t kMaxIgnoredBytes = 1 << 20;
constexpr std::chrono::milliseconds kAcceptPause{100};
constexpr std::size_t kMaxWriteBytes = 1 << 20;
/// Where it shares a core with a search, it gets a tenth.
constexpr int kWorkerNiceness = 10;

std::string_view to_view(boost::beast::string_view text) { return {text.data(), text.size()}; }

std::string header_text(const Response& response) {
  wire::response_header<> header;
  header.result(response.status);
  for (const auto& [name, value] : kFixedHeaders) header.set(name, value);
  header.set(wire::field::content_type, std::string(response.content_type));
  if (!response.endless) header.set(wire::field::content_length, std::to_string(response.body.size()));
  for (const auto& [name, value] : response.headers) header.set(name, value);
  std::ostringstream text;
  text << header;
  return text.str();
}

/// Makes slow answers, one at a time, so that they hold up neither the searches nor the other requests.
class Worker {
 public:
  Worker() {
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "dechirp-picture");
      // On Linux this sets one thread's.
      const auto thread = static_cast<id_t>(gettid());
      setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + kWorkerNiceness);
      const auto keep_running = asio::make_work_guard(io_);
      io_.run();
    });
  }

  ~Worker() {
    io_.stop();
    thread_.join();
  }

  [[nodiscard]] std::size_t unfinished() const { return unfinished_; }

  void run(std::function<void()> task) {
    ++unfinished_;
    asio::post(io_, [this, task = std::move(task)] {
      task();
      --unfinished_;
    });
  }

 private:
  asio::io_context io_;
  std::atomic<std::size_t> unfinished_ = 0;
  std::thread thread_;
};

/// Its reads and writes own it, so it ends when its socket is closed.
class Connection final : public Stream, public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Site& site, Worker& worker, const ListenerLimits& limits,
             std::function<void()> on_stream)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
        site_(site),
        worker_(worker),
        limits_(limits),
        on_stream_(std::move(on_stream)) {}

  void start() {
    close_after(limits_.request_time);
    parser_.header_limit(limits_.header_bytes);
    wire::async_read_header(socket_, input_, parser_,
                            [self = shared_from_this()](error_code error, std::size_t) { self->answer(error); });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

  [[nodiscard]] bool is_request() const { return socket_.is_open() && !streaming_; }

  void send(std::string_view text) override {
    waiting_ += text;
    if (writing_.empty() && !waiting_.empty()) write();
  }

  [[nodiscard]] std::size_t backlog_bytes() const override { return writing_.size() + waiting_.size(); }

 private:
  void answer(error_code error) {
    if (!socket_.is_open() || error == wire::error::end_of_stream) return;
    Response response = respond(error);
    head_only_ = !error && parser_.get().method() == wire::verb::head;
    ignore_input();
    if (response.later) return answer_later(std::move(response.later));
    send_answer(response);
    if (!response.endless || head_only_) return;
    streaming_ = true;
    socket_.set_option(tcp::socket::send_buffer_size(kStreamSocketBytes), error);
    socket_.set_option(tcp::no_delay(true), error);
    site_.open(shared_from_this());
    on_stream_();
  }

  /// Takes the body.
  void send_answer(Response& response) {
    send(header_text(response));
    if (!head_only_) waiting_ = std::move(response.body);
  }

  void answer_later(std::function<Response()> later) {
    if (worker_.unfinished() >= limits_.slow_answers) {
      Response busy{503, "The service is busy with other pictures. Try again.\n"};
      return send_answer(busy);
    }
    later_ = std::move(later);
    close_after(limits_.stall_time);
    // The worker never owns the connection, so a client that leaves takes it away.
    worker_.run([weak = weak_from_this(), later = later_, home = socket_.get_executor()]() mutable {
      if (weak.expired()) return;
      Response response;
      try {
        response = std::exchange(later, {})();
      } catch (const std::exception& error) {
        response = {500, std::string(error.what()) + '\n'};
      }
      asio::post(home, [weak, response = std::move(response)]() mutable {
        if (const auto self = weak.lock()) self->send_answer(response);
      });
    });
  }

  Response respond(error_code error) {
    if (error == wire::error::header_limit) {
      return {431, "The request's header is over " + std::to_string(limits_.header_bytes) + " bytes.\n"};
    }
    const auto& header = parser_.get();
    if (error || header.count("Host") > 1 || header.count("Origin") > 1) return {400, "The request is malformed.\n"};
    const auto field = [&](const char* name) {
      return header.count(name) > 0 ? std::optional(to_view(header[name])) : std::nullopt;
    };
    return site_.respond({to_view(header.method_string()), to_view(header.target()), field("Host"), field("Origin"),
                          field("Sec-Fetch-Site")});
  }

  /// Notices a stream's client leaving. Closing with input unread would also reset an answer before it was read.
  void ignore_input() {
    input_.clear();
    socket_.async_read_some(input_.prepare(4096), [self = shared_from_this()](error_code error, std::size_t bytes) {
      self->ignored_bytes_ += bytes;
      if (!error && self->ignored_bytes_ <= kMaxIgnoredBytes) return self->ignore_input();
      if (self->streaming_) self->close();
    });
  }

  void write() {
    if (writing_.empty()) writing_.swap(waiting_);
    if (streaming_ || later_) close_after(limits_.stall_time);
    asio::async_write(
        socket_, asio::buffer(asio::buffer(writing_) + written_bytes_, kMaxWriteBytes),
        [self = shared_from_this()](error_code error, std::size_t bytes) { self->written(error, bytes); });
  }

  void written(error_code error, std::size_t bytes) {
    written_bytes_ += bytes;
    if (written_bytes_ == writing_.size()) {
      writing_.clear();
      written_bytes_ = 0;
    }
    if (error) {
      close();
    } else if (backlog_bytes() > 0) {
      write();
    } else if (streaming_) {
      deadline_.cancel();
    } else {
      writing_.shrink_to_fit();
      later_ = {};
      socket_.shutdown(tcp::socket::shutdown_send, error);
    }
  }

  void close_after(std::chrono::milliseconds time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](error_code error) {
      if (const auto self = weak.lock(); self && !error) self->close();
    });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  Site& site_;
  Worker& worker_;
  ListenerLimits limits_;
  std::function<void()> on_stream_;
  boost::beast::flat_buffer input_;
  wire::request_parser<wire::empty_body> parser_;
  std::string writing_;
  std::string waiting_;
  /// Of `writing_`.
  std::size_t written_bytes_ = 0;
  std::function<Response()> later_;
  std::size_t ignored_bytes_ = 0;
  bool head_only_ = false;
  bool streaming_ = false;
};

}  // namespace

class Listener::Loop {
 public:
  Loop(const tcp::endpoint& endpoint, Site& site, const ListenerLimits& limits)
      : site_(site), limits_(limits), acceptor_(io_, endpoint), port_(acceptor_.local_endpoint().port()) {
    accept();
    tick_after({});
    thread_ = std::thread([this] { run(); });
  }

  ~Loop() {
    io_.stop();
    thread_.join();
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "dechirp-http");
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        // The searches matter more than the request that failed.
        site_.on_failure(error.what());
      }
    }
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        // Out of descriptors, most likely, which trying again at once would not mend.
        accept_timer_.expires_after(kAcceptPause);
        accept_timer_.async_wait([this](error_code) { accept(); });
        return;
      }
      accept();
      admit(std::move(socket));
    });
  }

  void admit(tcp::socket socket) {
    std::erase_if(requests_, [](const std::weak_ptr<Connection>& weak) {
      const auto connection = weak.lock();
      return !connection || !connection->is_request();
    });
    if (requests_.size() >= limits_.connections) requests_.front().lock()->close();
    const auto connection =
        std::make_shared<Connection>(std::move(socket), site_, worker_, limits_, [this] { tick_after({}); });
    requests_.push_back(connection);
    connection->start();
  }

  void tick_after(std::chrono::milliseconds time) {
    tick_timer_.expires_after(time);
    tick_timer_.async_wait([this](error_code error) {
      if (error) return;
      tick_after(site_.tick_interval());
      site_.tick();
    });
  }

  Site& site_;
  ListenerLimits limits_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_;
  std::uint16_t port_;
  asio::steady_timer accept_timer_{io_};
  asio::steady_timer tick_timer_{io_};
  /// Oldest first.
  std::vector<std::weak_ptr<Connection>> requests_;
  /// After `io_`, to which it posts.
  Worker worker_;
  std::thread thread_;
};

Listener::Listener(const std::string& address, std::uint16_t port, Site& site, const ListenerLimits& limits) {
  try {
    loop_ = std::make_unique<Loop>(tcp::endpoint(asio::ip::make_address(address), port), site, limits);
  } catch (const boost::system::system_error& error) {
    throw std::system_error(error.code().value(), std::generic_category());
  }
}

Listener::~Listener() = default;

std::uint16_t Listener::port() const { return loop_->port(); }

}  // namespace dechirp::http
