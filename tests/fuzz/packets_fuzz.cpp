// The first two bytes choose the framing and the stream. Each datagram then has two bytes of length, whose top bit is a
// pause after it. Whatever they hold, the blocks must be in order, and no larger than the datagrams explain.
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <vector>

#include "io/packets/assembler.hpp"

namespace {

using namespace dechirp;
using packets::bit_field;
using packets::has_bit;

void must_hold(bool holds) {
  if (!holds) std::abort();
}

PacketSettings settings_of(std::uint8_t choice) {
  PacketSettings settings{.framing = PacketFraming(choice % 4 % 3), .reorder_packets = 3 * bit_field(choice, 3, 2)};
  if (has_bit(choice, 4)) settings.big_endian = settings.framing == PacketFraming::raw;
  if (has_bit(choice, 5)) settings.thread_ids = {1, 0};
  if (has_bit(choice, 6)) settings.counter = {1, has_bit(choice, 5) ? 1U : 8U, true, PacketCounter::Unit(choice >> 7U)};
  settings.header_bytes = 9;
  return settings;
}

Stream stream_of(std::uint8_t choice) {
  constexpr std::array kRatesHz{1e6, 1e15, 64.0, 1e-3};
  return {.format = {Component(bit_field(choice, 1, 0)), !has_bit(choice, 2)},
          .sample_rate_hz = kRatesHz.at(bit_field(choice, 4, 3)),
          .channels = 1 + bit_field(choice, 6, 5)};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // One bit becomes a float.
  constexpr std::size_t kMostGrowth = 32;
  if (size < 2) return 0;
  spdlog::set_level(spdlog::level::off);
  const Stream stream = stream_of(data[1]);
  std::optional<std::int64_t> end;
  std::size_t bytes = 0;
  std::uint64_t rejections = 0;
  const auto on_block = [&](const Block& block) {
    const auto samples = static_cast<std::int64_t>(block.samples.size() / stream.sample_bytes());
    must_hold(block.samples.size() % stream.sample_bytes() == 0 && block.index <= kMaxIndex - samples);
    must_hold(block.restarts ? block.index == 0 : end && block.index >= end);
    end = *block.index + samples;
    bytes += block.samples.size();
  };
  packets::Assembler assembler(stream, settings_of(data[0]), {on_block, [&](const std::string&) { ++rejections; }});

  packets::Clock::time_point now;
  std::uint64_t datagrams = 0;
  for (packets::Bytes rest = std::as_bytes(std::span(data, size)).subspan(2); rest.size() >= 2; ++datagrams) {
    const std::uint64_t length = packets::read_number(rest.first(2), true);
    const packets::Bytes bytes_in = rest.subspan(2, std::min<std::size_t>(bit_field(length, 9, 0), rest.size() - 2));
    rest = rest.subspan(2 + bytes_in.size());
    // A copy, so that a sanitizer sees any read beyond it or after it has gone.
    assembler.add({std::vector(bytes_in.begin(), bytes_in.end()), now, bit_field(length, 14, 14)});
    if (has_bit(length, 15)) assembler.tick(now += std::chrono::seconds(2));
  }
  assembler.flush();
  assembler.cut_block();
  const PacketCounts& counts = assembler.counts();
  must_hold(!assembler.holds() && bytes <= kMostGrowth * size);
  must_hold(counts.received == datagrams && counts.malformed == rejections);
  must_hold(counts.late + counts.repeated + counts.malformed + counts.invalid + counts.context + counts.ignored <=
            datagrams);
  return 0;
}
