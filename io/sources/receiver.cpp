#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "dechirp/error.hpp"
#include "io/live_source.hpp"
#include "io/packets/udp/source.hpp"
#include "io/zmq/framing.hpp"
#include "io/zmq/port.hpp"
#include "io/zmq/sequencer.hpp"
#include "io/zmq/socket.hpp"

namespace dechirp {
namespace {

/// ZeroMQ gives a larger part memory of its own. Holding a smaller one would hold a whole buffer of this size.
constexpr std::size_t kSharedBufferBytes = 8192;
constexpr std::int64_t kCurveOverheadBytes = 33;
/// A connection whose messages could fill the queue with more than this gets the short one.
constexpr std::size_t kMostQueuedBytes = 256 << 20;
constexpr int kShortQueueLength = 2;

bool subscribes(const InputSettings& input) { return input.socket == InputSettings::Socket::sub; }

/// ZeroMQ bounds its queue in messages, which usually hold a millisecond. Bursts are the history's to absorb.
int input_queue_length(const InputSettings& input) {
  // A publisher discards what its own queue cannot hold, while a pusher waits.
  const double generosity = subscribes(input) ? 4 : 1;
  const double queue_bytes = generosity * (16 << 20);
  // A short queue also bounds messages that are far larger than usual. But an ipc sender that leaves while the queue is
  // full loses its last messages.
  const double longest = input.endpoint.starts_with("ipc://") ? 1000 : generosity * 64;
  const double block_bytes = std::max(input.sample_rate_hz / 1000, 1.0) * static_cast<double>(input.sample_bytes());
  return static_cast<int>(std::clamp(queue_bytes / block_bytes, input.spectra ? 2.0 : 16.0, longest));
}

bool can_allocate(std::size_t bytes) {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

std::string describe_loss(Port::Loss loss, std::int64_t max_message_bytes) {
  if (loss == Port::Loss::unread) {
    return "a sender left before its last messages were read, and ZeroMQ discarded them; keep an ipc sender open until "
           "samples_received shows them";
  }
  // ZeroMQ hangs up in the same way on a part that it cannot allocate.
  if (!can_allocate(max_message_bytes)) {
    return fmt::format(
        "the service is out of memory for a part of up to {} bytes, and the connection was dropped with whatever "
        "followed in it; send shorter messages, or allow the service more memory",
        max_message_bytes);
  }
  return fmt::format(
      "a part is over input.max_message_bytes, {}, or breaks ZeroMQ's protocol; the connection was dropped with "
      "whatever followed in it",
      max_message_bytes);
}

/// A ZeroMQ socket.
class Receiver final : public LiveSource {
 public:
  explicit Receiver(const Settings& settings);

  std::string endpoint() override { return socket().get(zmq::sockopt::last_endpoint); }
  int descriptor() override { return socket().get(zmq::sockopt::fd); }
  bool has_message() override { return sequencer_.wants_more() && (read_ahead_ || dechirp::has_message(socket())); }
  [[nodiscard]] bool holds() const override { return sequencer_.holds(); }
  void stop_waiting() override { sequencer_.stop_waiting(); }
  void tend() override;
  bool take() override;
  std::span<const Block> decode() override;
  [[nodiscard]] Sequencer::Clock::time_point received() const override { return taken_.received; }
  [[nodiscard]] std::string sender() const override { return taken_.peer ? taken_.peer->name : ""; }

 private:
  zmq::socket_t& socket() { return port_.socket(); }
  std::optional<InputMessage> receive();
  bool take_due();

  std::int64_t max_message_bytes_;
  int queue_length_;
  Port port_;
  Peers peers_;
  Framing framing_;
  Sequencer sequencer_;
  std::vector<Bytes> views_;
  /// The sender of the latest message, if that calls for the short queue; and the last that was given it.
  std::shared_ptr<const Peer> needs_short_queue_;
  std::shared_ptr<const Peer> has_short_queue_;
  std::optional<InputMessage> read_ahead_;
  InputMessage taken_;
};

Receiver::Receiver(const Settings& settings)
    : max_message_bytes_(settings.input.max_message_bytes),
      queue_length_(input_queue_length(settings.input)),
      port_(input_rules(settings), subscribes(settings.input) ? zmq::socket_type::sub : zmq::socket_type::pull),
      peers_(settings.input.endpoint),
      framing_(settings.input),
      sequencer_(settings.input) {
  const bool encrypted = socket().get(zmq::sockopt::mechanism) == ZMQ_CURVE;
  socket().set(zmq::sockopt::maxmsgsize, max_message_bytes_ + (encrypted ? kCurveOverheadBytes : 0));
  socket().set(zmq::sockopt::rcvhwm, queue_length_);
  if (subscribes(settings.input)) socket().set(zmq::sockopt::subscribe, settings.input.topic);
  port_.open();
}

/// ZeroMQ's reader reports its progress only at each half of a queue, so a queue that is shortened may seem full for
/// ever. The short one reports every message, which makes the change safe just before a message is read from it. It
/// befalls all of the socket's connections, though, so there must be no other.
void Receiver::tend() {
  if (!needs_short_queue_ || read_ahead_ || port_.connections() != 1) return;
  if (!dechirp::has_message(socket()) || needs_short_queue_->has_left()) return;
  socket().set(zmq::sockopt::rcvhwm, kShortQueueLength);
  has_short_queue_ = std::move(needs_short_queue_);
  read_ahead_ = receive();
}

std::optional<InputMessage> Receiver::receive() {
  InputMessage message;
  message.parts.reserve(2);
  // One more than is right is enough to tell that there are too many.
  if (!receive_parts(socket(), message.parts, kMaxParts + 1, zmq::recv_flags::dontwait)) return std::nullopt;
  message.received = Sequencer::Clock::now();
  message.peer = peers_.of(message.parts.front());
  views_.clear();
  std::size_t bytes = 0;
  for (zmq::message_t& part : message.parts) bytes += views_.emplace_back(part.data<std::byte>(), part.size()).size();
  const bool is_long = bytes * queue_length_ > kMostQueuedBytes;
  needs_short_queue_ = is_long && message.peer != has_short_queue_ && !peers_.took_turns() ? message.peer : nullptr;
  try {
    message.contents = framing_.parse(views_);
  } catch (const InputError& error) {
    message.refusal = error.what();
  }
  return message;
}

bool Receiver::take_due() {
  std::optional<InputMessage> due = sequencer_.next();
  if (due) taken_ = std::move(*due);
  return due.has_value();
}

bool Receiver::take() {
  taken_ = {};
  sequencer_.tick(Sequencer::Clock::now());
  if (const std::optional<Port::Loss> loss = port_.take_loss()) {
    taken_.refusal = describe_loss(*loss, max_message_bytes_);
    return true;
  }
  if (take_due()) return true;
  if (!sequencer_.wants_more()) return false;
  // Unless it is asked, ZeroMQ overlooks a connection that has run dry for up to 100 messages of the others.
  if (sequencer_.holds()) dechirp::has_message(socket());
  tend();
  std::optional<InputMessage> message = read_ahead_ ? std::exchange(read_ahead_, std::nullopt) : receive();
  if (!message) {
    port_.redial_if_abandoned();
    sequencer_.note_dry();
    return take_due();
  }
  if (message->refusal.empty()) {
    sequencer_.add(std::move(*message));
    take_due();
  } else {
    taken_ = std::move(*message);
  }
  return true;
}

std::span<const Block> Receiver::decode() {
  if (!taken_.refusal.empty()) throw InputError(taken_.refusal);
  if (taken_.parts.empty()) return {};
  const std::span<Block> blocks = framing_.blocks(taken_.contents);
  auto part = taken_.parts.begin();
  for (Block& block : blocks) {
    if (block.samples.size() <= kSharedBufferBytes) continue;
    const auto lies_in = [&](const zmq::message_t& each) {
      const auto* const start = each.data<std::byte>();
      return std::less_equal()(start, block.samples.data()) && std::less()(block.samples.data(), start + each.size());
    };
    // A few samples must not keep alive a part that is mostly tags or other blocks.
    const auto found = std::find_if(part, taken_.parts.end(), lies_in);
    if (found == taken_.parts.end() || block.samples.size() <= found->size() / 2) continue;
    block.owner = std::make_shared<zmq::message_t>(std::move(*found));
    part = found + 1;
  }
  return blocks;
}

}  // namespace

std::unique_ptr<LiveSource> open_live_source(const Settings& settings) {
  if (settings.input.packets.framing) return packets::open_udp_source(settings.input);
  return std::make_unique<Receiver>(settings);
}

}  // namespace dechirp
