#include "io/zmq/framing.hpp"

#include <fmt/core.h>

#include "dechirp/error.hpp"
#include "io/zmq/native.hpp"

namespace dechirp {

Contents Framing::parse(std::span<const Bytes> parts) {
  if (parts.size() > kMaxParts) throw InputError(fmt::format("it has more than {} parts", kMaxParts));
  parts = without_topic(parts);
  if (input_.framing == InputSettings::Framing::native) {
    const Block block = decode_native(parts, input_);
    return {block, static_cast<std::int64_t>(block.samples.size() / input_.sample_bytes())};
  }
  if (parts.size() > 1 && as_text(parts.front()).starts_with('{')) {
    throw InputError(R"(it starts with a JSON header, which needs input.framing = "native")");
  }
  Contents contents;
  contents.tagged = gnuradio_.parse(parts);
  contents.block.index = contents.tagged.first_item * input_.samples_per_item;
  for (const Bytes items : contents.tagged.items) contents.samples += std::ssize(items) / input_.sample_bytes();
  return contents;
}

std::span<Block> Framing::blocks(const Contents& contents) {
  blocks_.clear();
  if (input_.framing == InputSettings::Framing::native) {
    blocks_.push_back(contents.block);
  } else {
    gnuradio_.cut(contents.tagged, contents.block.restarts, blocks_);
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
  const bool is_topic = !first.empty() && first.size() <= kLongestUnnamedTopic &&
                        first.find('{') == std::string_view::npos && !first.starts_with(kTagHeaderStart);
  return is_topic ? parts.subspan(1) : parts;
}

}  // namespace dechirp
