#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "dechirp/error.hpp"
#include "io/live_source.hpp"
#include "io/zmq/framing.hpp"
#include "io/zmq/port.hpp"
#include "io/zmq/socket.hpp"

namespace dechirp {
namespace {

/// One more than is right, which is enough to tell that there are too many.
constexpr std::size_t kPartsKept = kMaxParts + 1;
/// ZeroMQ gives a larger part memory of its own. Holding a smaller one would hold a whole buffer of this size.
constexpr std::size_t kSharedBufferBytes = 8192;
constexpr std::int64_t kCurveOverheadBytes = 33;

bool subscribes(const InputSettings& input) { return input.socket == InputSettings::Socket::sub; }

/// ZeroMQ bounds its queue in messages, which usually hold a millisecond. Bursts are the history's to absorb.
int input_queue_length(const InputSettings& input) {
  // A publisher discards what its own queue cannot hold, while a pusher waits.
  const double generosity = subscribes(input) ? 4 : 1;
  const double queue_bytes = generosity * (16 << 20);
  // A short queue also bounds messages that are far larger than usual. But an ipc sender that leaves while the queue is
  // full loses its last messages.
  const double longest = input.endpoint.starts_with("ipc://") ? 1000 : generosity * 64;
  const double block_bytes = input.sample_rate_hz / 1000 * static_cast<double>(input.sample_bytes());
  return static_cast<int>(std::clamp(queue_bytes / block_bytes, 16.0, longest));
}

/// A ZeroMQ socket.
class Receiver final : public LiveSource {
 public:
  explicit Receiver(const Settings& settings);

  std::string endpoint() override { return socket().get(zmq::sockopt::last_endpoint); }
  int descriptor() override { return socket().get(zmq::sockopt::fd); }
  bool has_message() override { return dechirp::has_message(socket()); }
  bool take() override;
  std::span<const Block> decode() override;

 private:
  zmq::socket_t& socket() { return port_.socket(); }

  std::int64_t max_message_bytes_;
  Port port_;
  Framing framing_;
  std::optional<Port::Loss> loss_;
  std::vector<zmq::message_t> parts_;
};

Receiver::Receiver(const Settings& settings)
    : max_message_bytes_(settings.input.max_message_bytes),
      port_(input_rules(settings), subscribes(settings.input) ? zmq::socket_type::sub : zmq::socket_type::pull),
      framing_(settings.input) {
  const bool encrypted = socket().get(zmq::sockopt::mechanism) == ZMQ_CURVE;
  socket().set(zmq::sockopt::maxmsgsize, max_message_bytes_ + (encrypted ? kCurveOverheadBytes : 0));
  socket().set(zmq::sockopt::rcvhwm, input_queue_length(settings.input));
  if (subscribes(settings.input)) socket().set(zmq::sockopt::subscribe, settings.input.topic);
  port_.open();
}

bool Receiver::take() {
  loss_ = port_.take_loss();
  if (loss_ || receive_parts(socket(), parts_, kPartsKept, zmq::recv_flags::dontwait)) return true;
  port_.redial_if_abandoned();
  return false;
}

std::span<const Block> Receiver::decode() {
  if (loss_ == Port::Loss::cut) {
    throw InputError(
        fmt::format("a part is over input.max_message_bytes, {}, or breaks ZeroMQ's protocol; the connection was "
                    "dropped with whatever followed in it",
                    max_message_bytes_));
  }
  if (loss_ == Port::Loss::unread) {
    throw InputError(
        "a sender left before its last messages were read, and ZeroMQ discarded them; keep an ipc sender open until "
        "samples_received shows them");
  }
  std::array<Bytes, kPartsKept> views;
  for (std::size_t i = 0; i < parts_.size(); ++i) views.at(i) = {parts_[i].data<std::byte>(), parts_[i].size()};
  const std::span<Block> blocks = framing_.decode(std::span(views).first(parts_.size()));
  // A few samples must not keep alive a part that is mostly tags or other blocks.
  const auto worth_holding = [&](const Block& block) {
    return block.samples.size() > std::max(kSharedBufferBytes, parts_.back().size() / 2);
  };
  if (const auto block = std::ranges::find_if(blocks, worth_holding); block != blocks.end()) {
    block->owner = std::make_shared<zmq::message_t>(std::move(parts_.back()));
  }
  return blocks;
}

}  // namespace

std::unique_ptr<LiveSource> open_live_source(const Settings& settings) { return std::make_unique<Receiver>(settings); }

}  // namespace dechirp
