// The first two bytes choose the framing and the stream. Each datagram then has two bytes before it:
//
//   15 a pause after it | 14 a drop before it | 13 which field counts | 12-10 log2 of its copies | 9-0 its length
//
// Bits 14 and 13 also pick its sender. Copies count up, so that a short input can fill a window. Whatever they hold,
// the blocks must be in order, and no larger than the datagrams explain.
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <vector>

#include "io/packets/assembler.hpp"
#include "tests/fuzz/allocation_limit.hpp"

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
  if (choice % 4 == 3) settings.stream_id = 0;
  if (has_bit(choice, 7)) settings.bits = 5;
  settings.header_bytes = 9;
  return settings;
}

Stream stream_of(std::uint8_t choice) {
  constexpr std::array kRatesHz{1e6, 1e15, 64.0, 1e-3};
  return {.format = {Component(bit_field(choice, 1, 0)), !has_bit(choice, 2)},
          .sample_rate_hz = kRatesHz.at(bit_field(choice, 4, 3)),
          .sideband = Stream::Sideband(choice >> 7U),
          .channels = 1 + bit_field(choice, 6, 5),
          .spectra = bit_field(choice, 7, 5) == 7 ? std::optional(FrequencyChannels{2}) : std::nullopt};
}

/// The lowest byte of the packet's count; or else of its stream id, its thread or a narrow count.
std::size_t counting_byte(PacketFraming framing, bool is_other) {
  constexpr std::array<std::array<std::size_t, 2>, 3> kBytes{{{1, 7}, {4, 14}, {8, 1}}};
  return kBytes.at(static_cast<std::size_t>(framing)).at(is_other ? 1 : 0);
}

}  // namespace

/// The largest that is needed is the table of 16-bit levels, of 512 KiB.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  return dechirp::fuzz::limit_allocations(count, arguments, 2);
}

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
  const PacketSettings settings = settings_of(data[0]);
  packets::Assembler assembler(stream, settings, {on_block, [&](const std::string&) { ++rejections; }});

  packets::Clock::time_point now;
  std::uint64_t datagrams = 0;
  std::size_t bytes_sent = 0;
  for (packets::Bytes rest = std::as_bytes(std::span(data, size)).subspan(2); rest.size() >= 2;) {
    const std::uint64_t length = packets::read_number(rest.first(2), true);
    const packets::Bytes bytes_in = rest.subspan(2, std::min<std::size_t>(bit_field(length, 9, 0), rest.size() - 2));
    rest = rest.subspan(2 + bytes_in.size());
    const std::size_t at = counting_byte(settings.framing.value(), has_bit(length, 13));
    for (unsigned step = 0; step < 1U << bit_field(length, 12, 10); ++step, ++datagrams) {
      // A sanitizer sees any read beyond this, or after it has gone.
      std::vector copy(bytes_in.begin(), bytes_in.end());
      // VITA 49's count shares its byte.
      const unsigned mask = at == 1 && settings.framing == PacketFraming::vita49 ? 0x0f : 0xff;
      if (at < copy.size())
        copy[at] = (copy[at] & ~std::byte(mask)) | std::byte((std::to_integer<unsigned>(copy[at]) + step) & mask);
      const UdpAddress sender{.port = static_cast<std::uint16_t>(bit_field(length, 14, 13))};
      assembler.add({copy, now, step == 0 ? bit_field(length, 14, 14) : 0, sender, now});
      bytes_sent += copy.size();
    }
    if (has_bit(length, 15)) assembler.tick(now += std::chrono::seconds(2));
  }
  assembler.flush();
  assembler.cut_block();
  const PacketCounts& counts = assembler.counts();
  must_hold(!assembler.holds() && bytes <= kMostGrowth * bytes_sent);
  must_hold(counts.received == datagrams && counts.malformed + counts.refused == rejections);
  must_hold(counts.late + counts.repeated + counts.malformed + counts.invalid + counts.context + counts.ignored <=
            datagrams);
  return 0;
}
