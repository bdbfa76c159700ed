#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "daemon/http/site.hpp"

namespace dechirp::http {

struct ListenerLimits {
  /// Connections that are not streams. One more closes the oldest, so idle ones lock nobody out.
  std::size_t connections = 64;
  std::uint32_t header_bytes = 16 << 10;
  /// For a request and its answer together.
  std::chrono::milliseconds request_time{10'000};
  /// For the client of a stream or of a slow answer to take one write, and for a slow answer to be made.
  std::chrono::milliseconds stall_time{30'000};
  /// Slow answers that are being made, or wait for that.
  std::size_t slow_answers = 8;
};

/// Serves a site, one request to a connection, on a thread of its own for as long as this object lives.
class Listener {
 public:
  /// Throws std::system_error if it cannot listen.
  Listener(const std::string& address, std::uint16_t port, Site& site, const ListenerLimits& limits = {});
  ~Listener();

  [[nodiscard]] std::uint16_t port() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace dechirp::http
