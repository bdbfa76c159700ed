#include "io/zmq/port.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "io/zmq/socket.hpp"

namespace dechirp {
namespace {

constexpr std::chrono::milliseconds kPortRound{100};
/// A queue takes a moment to be freed after its peer was cut off. Until then nobody else should pay for it.
constexpr std::chrono::milliseconds kShedPause{250};

bool take_one(std::atomic<int>& count) {
  if (count.load(std::memory_order_relaxed) == 0) return false;
  --count;
  return true;
}

std::string_view handshake_trouble(const std::optional<LinkEvent>& failure, const PortRules& rules) {
  if (!failure) return "its socket is of the wrong type";
  if (failure->value == ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC)
    return "the server key that it has is not this service's";
  if (!rules.server_key.empty()) return "check input.server_key, and that the sender admits this service's key";
  if (!rules.key.empty()) return "it seems to use no keys, which security.sockets asks for here";
  return "it uses keys while this socket has none, or does not speak ZeroMQ";
}

}  // namespace

Port::Port(PortRules rules, zmq::socket_type type, std::chrono::milliseconds linger)
    : rules_(std::move(rules)),
      receives_(type == zmq::socket_type::pull || type == zmq::socket_type::sub),
      linger_(linger),
      lock_(rules_.bind ? rules_.endpoint : ""),
      socket_(make_socket(context_, type)),
      stop_sender_(make_socket(context_, zmq::socket_type::pair)),
      stop_receiver_(make_socket(context_, zmq::socket_type::pair)),
      key_requests_(make_socket(context_, zmq::socket_type::rep)),
      monitor_(context_, socket_) {
  // Without a handler at this address, a CURVE server admits every key.
  key_requests_.bind("inproc://zeromq.zap.01");
  stop_receiver_.bind("inproc://stop");
  stop_sender_.connect("inproc://stop");
  secure(socket_, rules_);
  thread_ = std::thread([this] { serve(); });
}

Port::~Port() {
  monitor_.stop();
  // Had it been set from the start, a peer's queue would outlive its connection by as long.
  const int linger_ms = static_cast<int>(linger_.count());
  zmq_setsockopt(socket_.handle(), ZMQ_LINGER, &linger_ms, sizeof linger_ms);
  socket_.close();
  stop_sender_.send(zmq::message_t(), zmq::send_flags::none);
  thread_.join();
}

void Port::open() { attach(socket_, rules_.endpoint, rules_.bind); }

std::optional<Port::Loss> Port::take_loss() {
  if (take_one(cuts_)) return Loss::cut;
  if (take_one(unreads_)) return Loss::unread;
  return std::nullopt;
}

void Port::redial_if_abandoned() {
  if (!abandoned_ || has_message(socket_)) return;
  abandoned_ = false;
  zmq_disconnect(socket_.handle(), rules_.endpoint.c_str());
  open();
}

void Port::serve() {
  std::array<zmq_pollitem_t, 3> items{{{stop_receiver_.handle(), 0, ZMQ_POLLIN, 0},
                                       {key_requests_.handle(), 0, ZMQ_POLLIN, 0},
                                       {monitor_.events().handle(), 0, ZMQ_POLLIN, 0}}};
  while (items[0].revents == 0) {
    if (zmq_poll(items.data(), items.size(), kPortRound.count()) < 0) continue;
    follow_connections();
    if (items[1].revents != 0) answer_key_request();
    if (Clock::now() >= next_round_) do_rounds();
  }
}

/// In ZAP, a request is [version][id][domain][address][routing id][mechanism][key].
void Port::answer_key_request() {
  constexpr std::size_t kRequestParts = 7;
  std::vector<zmq::message_t> request;
  if (!receive_parts(key_requests_, request, kRequestParts, zmq::recv_flags::dontwait)) return;
  request.resize(kRequestParts);

  std::array<char, 41> key{};
  if (request[6].size() == 32) zmq_z85_encode(key.data(), request[6].data<std::uint8_t>(), request[6].size());
  const auto complain = [this](const std::string& why) { warn_sparingly(why); };
  const bool admitted = read_client_keys(rules_.clients, complain).contains(key.data());
  if (!admitted) {
    warn_sparingly(fmt::format("{}: refused a client at {}, whose key {} is not in security.clients", rules_.name,
                               request[3].to_string_view(), key.data()));
  }
  const std::array<std::string_view, 6> reply{"1.0", request[1].to_string_view(), admitted ? "200" : "400", "", "", ""};
  for (const std::string_view& part : reply) {
    key_requests_.send(zmq::buffer(part), &part == &reply.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
  }
}

void Port::follow_connections() {
  while (const std::optional<LinkEvent> event = monitor_.next()) {
    if (event->kind == ZMQ_EVENT_CONNECT_RETRIED) redial_due_.reset();
    if (const auto departure = connections_.see(*event)) see_departure(*departure);
  }
  connections_.caught_up();
  connection_count_ = connections_.count();
}

void Port::see_departure(const Connections::Departure& departure) {
  if (!rules_.bind) {
    redial_due_ = Clock::now() + kRedialSilence;
    was_greeted_ = !departure.in_handshake;
  }
  if (departure.in_handshake) {
    const std::uint16_t kind = departure.failure.value_or(LinkEvent{}).kind;
    const bool told_already = kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH && rules_.server_key.empty();
    // Whatever only tests that the port is open ends like this.
    const bool mere_knock = kind == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL && rules_.bind && rules_.key.empty();
    if (told_already || mere_knock) return;
    warn_sparingly(
        fmt::format("{}: a peer failed the handshake: {}", rules_.name, handshake_trouble(departure.failure, rules_)));
  } else if (departure.cut) {
    if (rules_.bind) ++cuts_;
  } else if (departure.unread_bytes > 0) {
    ++unreads_;
  } else if (departure.unseen && receives_) {
    warn_sparingly(
        fmt::format("{}: a sender came and went too quickly to tell whether all that it sent was read. If "
                    "samples_received is short, check input.max_message_bytes",
                    rules_.name));
  }
}

void Port::do_rounds() {
  const Clock::time_point now = Clock::now();
  next_round_ = now + kPortRound;
  if (redial_due_ && now > *redial_due_) {
    redial_due_.reset();
    if (was_greeted_) ++cuts_;
    abandoned_ = true;
  }
  connections_.note_stalls();
  if (!shed_wanted_ || now < next_shed_) return;
  if (const int cut = connections_.cut_most_stalled(); cut > 0) {
    next_shed_ = now + kShedPause;
    spdlog::warn("{}: cut off {} subscriber(s) that had stopped reading, to free their queues", rules_.name, cut);
  }
}

/// A client that is turned away may call again ten times a second.
void Port::warn_sparingly(const std::string& text) {
  const std::chrono::seconds pause(text == last_warning_ ? 60 : 1);
  if (!last_warning_.empty() && Clock::now() < last_warned_ + pause) return;
  last_warned_ = Clock::now();
  last_warning_ = text;
  spdlog::warn("{}", text);
}

}  // namespace dechirp
