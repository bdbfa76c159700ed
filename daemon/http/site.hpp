#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What passes between the listener, which speaks HTTP, and the code that decides what to say.
namespace dechirp::http {

/// The views last for the call that passes them.
struct Request {
  std::string_view method = "GET";
  std::string_view target = "/";
  std::optional<std::string_view> host{};
  std::optional<std::string_view> origin{};
  /// Sec-Fetch-Site: how a browser's page is related to what it asks for.
  std::optional<std::string_view> fetch_site{};

  [[nodiscard]] std::string_view path() const { return target.substr(0, target.find('?')); }
};

struct Response {
  unsigned status = 200;
  std::string body{};
  std::string_view content_type = "text/plain; charset=utf-8";
  /// The body has no end, and is written through the Stream that `Site::open` then gets.
  bool endless = false;
  /// Beyond those of every answer.
  std::vector<std::pair<std::string, std::string>> headers{};
  /// If set, the answer is what this returns. It is called on a thread of low priority, unless the client has left by
  /// then, and is destroyed when the answer has been sent.
  std::function<Response()> later{};
};

/// An endless response. It is destroyed when its client leaves, or takes too long over what it was sent.
class Stream {
 public:
  virtual ~Stream() = default;
  /// Queues without limit, so look at the backlog first.
  virtual void send(std::string_view text) = 0;
  [[nodiscard]] virtual std::size_t backlog_bytes() const = 0;
};

/// Called on the listener's thread.
class Site {
 public:
  virtual ~Site() = default;
  virtual Response respond(const Request& request) = 0;
  /// Follows the `respond` that gave an endless response, at once.
  virtual void open(const std::shared_ptr<Stream>& stream) = 0;
  /// Called at its interval, and after each `open`.
  virtual void tick() = 0;
  [[nodiscard]] virtual std::chrono::milliseconds tick_interval() const = 0;
  /// Something threw. The listener goes on.
  virtual void on_failure(const char* what) = 0;
};

}  // namespace dechirp::http
