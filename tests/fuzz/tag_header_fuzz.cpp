// The input is a stream of GNU Radio's messages, with "NEXT" between them. The blocks of each that is accepted must
// tile the end of it, in order and in range.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "dechirp/error.hpp"
#include "io/zmq/gnuradio.hpp"

namespace {

void check_tagged_blocks(const std::vector<dechirp::Block>& blocks, dechirp::Bytes message, std::size_t sample_bytes) {
  if (blocks.empty()) return;
  const std::byte* next_byte = blocks.front().samples.data();
  std::int64_t next_index = 0;
  for (const dechirp::Block& block : blocks) {
    if (block.samples.data() != next_byte || block.samples.empty() || block.samples.size() % sample_bytes != 0)
      std::abort();
    if (block.index.value_or(-1) < next_index || block.time_ns.value_or(0) < 0) std::abort();
    if (!std::isfinite(block.center_frequency_hz.value_or(0))) std::abort();
    next_byte += block.samples.size();
    next_index = block.index.value_or(0) + static_cast<std::int64_t>(block.samples.size() / sample_bytes);
  }
  if (next_byte != message.data() + message.size() || next_index > dechirp::kMaxIndex) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  constexpr std::string_view kBetween = "NEXT";
  for (const std::uint32_t samples_per_item : {1U, 2U}) {
    InputSettings input{{.format = {Component::i16}, .sample_rate_hz = 1e6}};
    input.samples_per_item = samples_per_item;
    GnuRadioStream stream(input);
    for (Bytes rest = std::as_bytes(std::span(data, size)); !rest.empty();) {
      const Bytes message = rest.first(std::min(as_text(rest).find(kBetween), rest.size()));
      rest = rest.subspan(std::min(message.size() + kBetween.size(), rest.size()));
      std::vector<Block> blocks;
      try {
        // A zero byte at the end cuts the message in two parts.
        const std::size_t cut =
            !message.empty() && message.back() == std::byte{0} ? message.size() / 2 : message.size();
        stream.cut(stream.parse(std::array{message.first(cut), message.subspan(cut)}), false, blocks);
      } catch (const InputError&) {
        continue;
      }
      check_tagged_blocks(blocks, message, input.sample_bytes());
    }
  }
  return 0;
}
