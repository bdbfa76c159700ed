#include "io/zmq/framing.hpp"

#include <fmt/core.h>

#include "dechirp/error.hpp"
#include "io/zmq/native.hpp"

namespace dechirp {

std::span<Block> Framing::decode(std::span<const Bytes> parts) {
  blocks_.clear();
  parts = without_topic(parts);
  if (input_.framing == InputSettings::Framing::native) {
    blocks_.push_back(decode_native(parts, input_));
  } else if (parts.size() == 1) {
    gnuradio_.decode(parts.front(), blocks_);
  } else {
    throw InputError(R"(it has more parts than a GNU Radio sink sends; a JSON header needs input.framing = "native")");
  }
  return blocks_;
}

std::span<const Bytes> Framing::without_topic(std::span<const Bytes> parts) const {
  constexpr std::size_t kLongestUnnamedTopic = 255;
  if (!input_.topic.empty()) {
    // ZeroMQ lets through whatever starts with the topic.
    if (parts.size() < 2 || as_text(parts.front()) != input_.topic) {
      throw InputError(fmt::format("its first part is not exactly input.topic, \"{}\"", input_.topic));
    }
    return parts.subspan(1);
  }
  // Only a publisher has topics. From a pusher in native framing, such a part is a broken header.
  const bool may_have_topic =
      input_.socket == InputSettings::Socket::sub || input_.framing == InputSettings::Framing::gnuradio;
  if (!may_have_topic || parts.size() < 2) return parts;
  const std::string_view first = as_text(parts.front());
  const bool is_topic =
      !first.empty() && first.size() <= kLongestUnnamedTopic && first.find('{') == std::string_view::npos;
  return is_topic ? parts.subspan(1) : parts;
}

}  // namespace dechirp
