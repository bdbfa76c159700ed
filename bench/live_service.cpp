#include "bench/live_service.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>
#include <fstream>
#include <stdexcept>

#include "io/zmq/native.hpp"
#include "io/zmq/socket.hpp"
#include "io/zmq/topics.hpp"

namespace dechirp::bench {
namespace {

constexpr std::chrono::milliseconds kGlance{100};

std::string bind_free_port(zmq::socket_t& socket) {
  attach(socket, "tcp://127.0.0.1:*", true);
  return socket.get(zmq::sockopt::last_endpoint);
}

ChildService start_on_free_ports(const std::string& toml, const std::vector<std::string>& overrides,
                                 const std::string& input_endpoint) {
  std::array<std::string, 2> endpoints;
  {
    zmq::context_t context;
    std::array sockets{make_socket(context, zmq::socket_type::pull), make_socket(context, zmq::socket_type::pull)};
    std::ranges::transform(sockets, endpoints.begin(), bind_free_port);
  }
  return {toml, overrides, input_endpoint.empty() ? endpoints[0] : input_endpoint, endpoints[1]};
}

}  // namespace

BlockPusher::BlockPusher(const std::string& endpoint, InputSettings stream)
    : stream_(std::move(stream)), socket_(make_socket(context_, zmq::socket_type::push)) {
  constexpr std::chrono::milliseconds kTimeout = std::chrono::minutes(1);
  socket_.set(zmq::sockopt::sndtimeo, static_cast<int>(kTimeout.count()));
  socket_.set(zmq::sockopt::immediate, 1);
  attach(socket_, endpoint, false);
  zmq::pollitem_t connected{socket_.handle(), 0, ZMQ_POLLOUT, 0};
  zmq::poll(&connected, 1, kTimeout);
}

void BlockPusher::send(const Block& block) {
  const std::string header = encode_native_header(block, stream_);
  zmq::message_t samples;
  if (!block.samples.empty())
    samples.rebuild(const_cast<std::byte*>(block.samples.data()), block.samples.size(), nullptr);
  if (!socket_.send(zmq::buffer(header), zmq::send_flags::sndmore) || !socket_.send(samples, zmq::send_flags::none)) {
    throw std::runtime_error("the receiver took nothing for a minute.");
  }
}

LiveService::LiveService(const std::string& toml, const std::vector<std::string>& overrides,
                         const std::string& input_endpoint)
    : child_(start_on_free_ports(toml, overrides, input_endpoint)),
      subscriber_(child_.output_endpoint(), {"detection/", std::string(kStatusTopic)}),
      listener_([this](const std::stop_token& stop) { listen(stop); }) {
  wait_for_status([](const nlohmann::json&) { return true; });
}

nlohmann::json LiveService::wait_for_status(const std::function<bool(const nlohmann::json&)>& wanted) {
  std::unique_lock lock(mutex_);
  while (!status_came_.wait_for(lock, kGlance, [&] { return !status_.is_null() && wanted(status_); })) {
    child_.expect_running();
  }
  return status_;
}

std::vector<LiveService::Sighting> LiveService::sightings() const {
  const std::lock_guard lock(mutex_);
  return sightings_;
}

double LiveService::cpu_seconds() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(child_.pid(), &clock) != 0 || clock_gettime(clock, &used) != 0) {
    throw std::runtime_error("cannot read dechirpd's CPU time.");
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

std::optional<double> LiveService::peak_memory_mb() const {
  std::ifstream status(fmt::format("/proc/{}/status", child_.pid()));
  for (std::string word; status >> word;) {
    if (double kib = 0; word == "VmHWM:" && status >> kib) return kib * 1024 / 1e6;
  }
  return std::nullopt;
}

void LiveService::listen(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Result> result = subscriber_.receive();
    if (!result) continue;
    const Clock::time_point now = Clock::now();
    const std::lock_guard lock(mutex_);
    if (result->topic == kStatusTopic) {
      status_ = std::move(result->object);
      status_came_.notify_one();
    } else {
      sightings_.push_back({result->object["index"], now});
    }
  }
}

double time_bare_receiver(const InputSettings& stream, const std::function<void(BlockPusher&)>& send) {
  zmq::context_t context;
  zmq::socket_t socket = make_socket(context, zmq::socket_type::pull);
  socket.set(zmq::sockopt::rcvtimeo, static_cast<int>(kGlance.count()));
  BlockPusher pusher(bind_free_port(socket), stream);
  std::jthread receiver([&](const std::stop_token& stop) {
    for (zmq::message_t part; !stop.stop_requested();) {
      if (socket.recv(part) && part.empty()) return;
    }
  });
  const Clock::time_point start = Clock::now();
  send(pusher);
  receiver.join();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace dechirp::bench
