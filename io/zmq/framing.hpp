#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "io/zmq/bytes.hpp"
#include "io/zmq/gnuradio.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// [topic][header][samples].
inline constexpr std::size_t kMaxParts = 3;

/// Turns the parts of the input's messages into blocks, in either framing, with or without a topic in front.
class Framing {
 public:
  explicit Framing(const InputSettings& input) : input_(input), gnuradio_(input) {}

  /// The blocks view the last part, and last until the next call. Throws InputError for a message that is malformed.
  std::span<Block> decode(std::span<const Bytes> parts);

 private:
  [[nodiscard]] std::span<const Bytes> without_topic(std::span<const Bytes> parts) const;

  InputSettings input_;
  GnuRadioStream gnuradio_;
  std::vector<Block> blocks_;
};

}  // namespace dechirp
