#include "daemon/http/listener.hpp"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <list>

#include "signal/descriptor.hpp"

namespace dechirp::http {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::StartsWith;

/// Turns a hang into a failure.
constexpr std::chrono::seconds kListenerPatience{60};
constexpr ListenerLimits kUnhurried{.request_time = 1h, .stall_time = 1h};

class LoopbackClient {
 public:
  LoopbackClient(const Listener& listener, const std::string& request) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval patience{kListenerPatience.count(), 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const sockaddr_in address{AF_INET, htons(listener.port()), {htonl(INADDR_LOOPBACK)}, {}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    EXPECT_EQ(send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL), request.size());
  }

  /// Until the listener closes the connection.
  [[nodiscard]] std::string read_all() const {
    std::string text;
    std::array<char, 4096> buffer{};
    ssize_t bytes = 0;
    while ((bytes = recv(socket_.get(), buffer.data(), buffer.size(), 0)) > 0) text.append(buffer.data(), bytes);
    EXPECT_FALSE(bytes < 0 && errno == EAGAIN) << "it was never closed";
    return text;
  }

 private:
  OwnedDescriptor socket_;
};

/// Echoes the target. On /stream it writes as fast as the client reads, until the stream is destroyed.
class EchoSite final : public Site {
 public:
  Response respond(const Request& request) override {
    if (request.target == "/throw") throw std::runtime_error("thrown");
    return {.body = std::string(request.target), .endless = request.target == "/stream"};
  }
  void open(const std::shared_ptr<Stream>& stream) override { stream_ = stream; }
  void tick() override {
    if (!stream_) return;
    if (const auto stream = stream_->lock()) {
      if (stream->backlog_bytes() == 0) stream->send(std::string(1 << 20, 'x'));
    } else {
      stream_.reset();
      stream_ended.set_value();
    }
  }
  [[nodiscard]] std::chrono::milliseconds tick_interval() const override { return 5ms; }
  void on_failure(const char* what) override { failure.set_value(what); }

  std::promise<void> stream_ended;
  std::promise<std::string> failure;

 private:
  std::optional<std::weak_ptr<Stream>> stream_;
};

std::string ask(const Listener& listener, const std::string& request) {
  return LoopbackClient(listener, request).read_all();
}

TEST(Listener, RefusesBadRequestsAndGoesOn) {
  EchoSite site;
  const Listener listener("127.0.0.1", 0, site, kUnhurried);
  EXPECT_THAT(ask(listener, "hello\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(ask(listener, "GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(ask(listener, "GET / HTTP/1.1\r\nCookie: " + std::string(40'000, 'a')), StartsWith("HTTP/1.1 431"));
  EXPECT_EQ(ask(listener, "GET /throw HTTP/1.1\r\n\r\n"), "");
  EXPECT_EQ(site.failure.get_future().get(), "thrown");
  EXPECT_THAT(ask(listener, "GET /well HTTP/1.0\r\n\r\n"), EndsWith("\r\n\r\n/well"));
  EXPECT_THAT(ask(listener, "HEAD /stream HTTP/1.1\r\n\r\n"), EndsWith("\r\n\r\n"));
}

TEST(Listener, ClosesARequestThatNeverEnds) {
  EchoSite site;
  EXPECT_EQ(ask(Listener("127.0.0.1", 0, site, {.request_time = 20ms}), "GET / HT"), "");
}

TEST(Listener, IdleConnectionsLockNobodyOut) {
  EchoSite site;
  const Listener listener("127.0.0.1", 0, site, kUnhurried);
  std::list<LoopbackClient> idle;
  for (std::size_t i = 0; i < kUnhurried.connections + 10; ++i) idle.emplace_back(listener, "");
  EXPECT_THAT(ask(listener, "GET /healthz HTTP/1.1\r\n\r\n"), EndsWith("/healthz"));
  EXPECT_EQ(idle.front().read_all(), "");
}

TEST(Listener, EndsAStreamThatIsNotRead) {
  EchoSite site;
  const Listener listener("127.0.0.1", 0, site, {.request_time = 1h, .stall_time = 20ms});
  const LoopbackClient stalled(listener, "GET /stream HTTP/1.1\r\n\r\n");
  EXPECT_EQ(site.stream_ended.get_future().wait_for(kListenerPatience), std::future_status::ready);
}

}  // namespace
}  // namespace dechirp::http
