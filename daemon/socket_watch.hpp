#pragma once

// Boost 1.74's Asio needs this and does not include it.
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <functional>

namespace dechirp {

/// Wakes an Asio loop when a socket's descriptor is readable. See `has_message` for what to ask before arming it.
class SocketWatch {
 public:
  SocketWatch(boost::asio::io_context& io, int descriptor, std::function<void()> on_change)
      : descriptor_(io, descriptor), on_change_(std::move(on_change)) {}
  /// The descriptor is the socket's to close.
  ~SocketWatch() { descriptor_.release(); }
  SocketWatch(const SocketWatch&) = delete;
  SocketWatch& operator=(const SocketWatch&) = delete;

  /// Asks for one call of `on_change`.
  void arm() {
    if (std::exchange(armed_, true)) return;
    descriptor_.async_wait(boost::asio::posix::descriptor_base::wait_read, [this](boost::system::error_code error) {
      if (error == boost::asio::error::operation_aborted) return;
      armed_ = false;
      on_change_();
    });
  }

 private:
  boost::asio::posix::stream_descriptor descriptor_;
  std::function<void()> on_change_;
  bool armed_ = false;
};

}  // namespace dechirp
