#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "io/zmq/bytes.hpp"
#include "io/zmq/gnuradio.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// Of one message. Native framing has three at most: [topic][header][samples].
inline constexpr std::size_t kMaxParts = 1024;

/// What a message says by itself, whatever came before it. It views the parts.
struct Contents {
  /// In GNU Radio's framing only its index is set, by the flowgraph's count.
  Block block{};
  std::int64_t samples = 0;
  TaggedItems tagged{};
};

/// Turns the parts of the input's messages into blocks, in either framing, with or without a topic in front. Both steps
/// throw InputError for a message that is malformed or contradicts the input's settings.
class Framing {
 public:
  explicit Framing(const InputSettings& input) : input_(input), gnuradio_(input) {}

  /// Call as messages arrive.
  Contents parse(std::span<const Bytes> parts);
  /// Call in the stream's order. The blocks last until the next call.
  std::span<Block> blocks(const Contents& contents);

 private:
  [[nodiscard]] std::span<const Bytes> without_topic(std::span<const Bytes> parts) const;

  InputSettings input_;
  GnuRadioStream gnuradio_;
  std::vector<Block> blocks_;
};

}  // namespace dechirp
