#include "io/zmq/sender.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "dechirp/error.hpp"
#include "io/zmq/access.hpp"
#include "io/zmq/native.hpp"
#include "io/zmq/peers.hpp"
#include "io/zmq/socket.hpp"

namespace dechirp {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How long one attempt blocks, and so how soon a request to stop is seen.
constexpr std::chrono::milliseconds kAttempt{100};
constexpr Seconds kQuietWait{1};
constexpr double kLongestLingerS = 1e6;
constexpr double kSendQueueBytes = 64 << 20;

}  // namespace

Sender::Sender(SenderOptions options, Stream stream, const std::atomic<bool>& stop)
    : options_(std::move(options)),
      stream_(std::move(stream)),
      stop_(stop),
      lock_(options_.bind ? options_.endpoint : ""),
      socket_(make_socket(context_, options_.publish ? zmq::socket_type::xpub : zmq::socket_type::push)),
      monitor_(context_, socket_),
      refusals_(options_.endpoint, options_.keys, options_.bind) {
  const bool open_to_all = options_.bind && options_.endpoint.starts_with("tcp://") &&
                           !is_local_endpoint(options_.endpoint) && options_.keys.key_file.empty();
  if (open_to_all && !options_.allow_unauthenticated) {
    throw InputError(
        fmt::format("--bind on {} lets other machines take the samples without keys.\nListen on 127.0.0.1, give --key "
                    "and --server-key, or accept the risk with --allow-unauthenticated.",
                    options_.endpoint));
  }
  socket_.set(zmq::sockopt::sndtimeo, static_cast<int>(kAttempt.count()));
  const double block_bytes = std::max(stream_.sample_rate_hz / 1000, 1.0) * static_cast<double>(stream_.sample_bytes());
  const double shortest = stream_.spectra ? 2 : 16;
  socket_.set(zmq::sockopt::sndhwm, static_cast<int>(std::clamp(kSendQueueBytes / block_bytes, shortest, 1000.0)));
  // Without these, blocks would be thrown away at a full queue, or queued for a receiver that is not there.
  if (options_.publish) socket_.set(zmq::sockopt::xpub_nodrop, 1);
  socket_.set(zmq::sockopt::immediate, 1);
  use_client_keys(socket_, options_.keys);
  attach(socket_, options_.endpoint, options_.bind);

  // An XPUB is readable once it has a subscriber, and a PUSH is writable once it has a peer.
  zmq::pollitem_t receiver{socket_.handle(), 0, static_cast<short>(options_.publish ? ZMQ_POLLIN : ZMQ_POLLOUT), 0};
  keep_trying([&] { return zmq::poll(&receiver, 1, kAttempt) > 0; });
}

bool Sender::send(const Block& block) {
  const std::string header = encode_native_header(block, stream_);
  if (!keep_trying([&] { return socket_.send(zmq::buffer(header), zmq::send_flags::sndmore).has_value(); }))
    return false;
  const zmq::const_buffer samples(block.samples.data(), block.samples.size());
  return keep_trying([&] { return socket_.send(samples, zmq::send_flags::none).has_value(); });
}

void Sender::close() {
  Seconds linger(options_.timeout_s > 0 ? std::min(options_.timeout_s, kLongestLingerS) : kLongestLingerS);
  if (stop_) linger = kQuietWait;
  socket_.set(zmq::sockopt::linger, static_cast<int>(linger.count() * 1000) + 1);
  const Clock::time_point deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(linger);
  follow_connections();
  connections_.hold();
  monitor_.close();
  socket_.close();
  context_.close();
  // ZeroMQ does not say whether it gave up, but the time that it took does.
  const bool delivered = Clock::now() < deadline && connections_.wait_until_read(deadline);
  if (!delivered && !stop_) {
    throw std::runtime_error(fmt::format("the receiver at {} did not take the last blocks within {} s.",
                                         options_.endpoint, options_.timeout_s));
  }
}

bool Sender::keep_trying(const std::function<bool()>& attempt) {
  const Clock::time_point start = Clock::now();
  bool announced = false;
  for (follow_connections(); !attempt(); follow_connections()) {
    const Seconds waited = Clock::now() - start;
    if (stop_) return false;
    if (options_.timeout_s > 0 && waited.count() > options_.timeout_s) {
      throw std::runtime_error(fmt::format(
          "nothing took samples at {} for {} s.\nCheck that dechirpd runs, and its input.endpoint, socket and bind.",
          options_.endpoint, options_.timeout_s));
    }
    if (waited > kQuietWait && !std::exchange(announced, true)) {
      spdlog::info("waiting for the receiver at {}", options_.endpoint);
    }
  }
  return true;
}

void Sender::follow_connections() {
  while (const std::optional<LinkEvent> event = monitor_.next()) {
    connections_.see(*event);
    refusals_.see(*event);
    if (event->is_arrival()) names_.insert(own_peer_name(event->value));
  }
  refusals_.caught_up();
}

}  // namespace dechirp
