#include "net/receiver.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "net/native.hpp"
#include "net/socket.hpp"

namespace dechirp {
namespace {

/// One more than is right, which is enough to tell that there are too many.
constexpr std::size_t kPartsKept = 3;
/// ZeroMQ gives a larger part memory of its own. Holding a smaller one would hold a whole buffer of this size.
constexpr std::size_t kSharedBufferBytes = 8192;

/// ZeroMQ bounds its queue in messages, which usually hold a millisecond. Bursts are the history's to absorb.
int queue_length(const InputSettings& input) {
  constexpr double kQueueBytes = 16 << 20;
  const double block_bytes = input.sample_rate_hz / 1000 * static_cast<double>(input.sample_bytes());
  return static_cast<int>(std::clamp(kQueueBytes / block_bytes, 16.0, 1000.0));
}

}  // namespace

Receiver::Receiver(const Settings& settings) : input_(settings.input) {
  const bool subscribes = input_.socket == InputSettings::Socket::sub;
  socket_ = make_socket(context_, subscribes ? zmq::socket_type::sub : zmq::socket_type::pull);
  // A publisher would discard what a short queue refuses, while a pusher waits.
  if (subscribes) {
    socket_.set(zmq::sockopt::subscribe, "");
  } else {
    socket_.set(zmq::sockopt::rcvhwm, queue_length(input_));
  }
  attach(socket_, input_.endpoint, input_.bind);
}

bool Receiver::take() { return receive_parts(socket_, parts_, kPartsKept, zmq::recv_flags::dontwait); }

std::span<const Block> Receiver::decode() {
  std::array<Bytes, kPartsKept> views;
  for (std::size_t i = 0; i < parts_.size(); ++i) views.at(i) = {parts_[i].data<std::byte>(), parts_[i].size()};
  Block block = decode_native(std::span(views).first(parts_.size()), input_);
  if (block.samples.size() > kSharedBufferBytes)
    block.owner = std::make_shared<zmq::message_t>(std::move(parts_.back()));
  blocks_ = {std::move(block)};
  return blocks_;
}

}  // namespace dechirp
