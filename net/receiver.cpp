#include "net/receiver.hpp"

#include <array>
#include <utility>

#include "net/native.hpp"
#include "net/socket.hpp"

namespace dechirp {
namespace {

/// One more than is right, which is enough to tell that there are too many.
constexpr std::size_t kPartsKept = 3;

}  // namespace

Receiver::Receiver(zmq::context_t& context, InputSettings input) : input_(std::move(input)) {
  const bool subscribes = input_.socket == InputSettings::Socket::sub;
  socket_ = make_socket(context, subscribes ? zmq::socket_type::sub : zmq::socket_type::pull);
  if (subscribes) socket_.set(zmq::sockopt::subscribe, "");
  attach(socket_, input_.endpoint, input_.bind);
}

bool Receiver::take() { return receive_parts(socket_, parts_, kPartsKept, zmq::recv_flags::dontwait); }

Block Receiver::decode() const {
  std::array<Bytes, kPartsKept> views;
  for (std::size_t i = 0; i < parts_.size(); ++i) views.at(i) = {parts_[i].data<std::byte>(), parts_[i].size()};
  return decode_native(std::span(views).first(parts_.size()), input_);
}

}  // namespace dechirp
