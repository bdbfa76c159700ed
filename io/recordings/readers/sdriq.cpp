#include <fmt/core.h>

#include <boost/crc.hpp>
#include <utility>

#include "io/recordings/readers/readers.hpp"
#include "io/recordings/utc.hpp"

// SDRangel's recordings. Signed I and Q, of 16 bits or of 24 in 32, follow a little-endian header:
//
//   u32 rate | u64 frequency | u64 time | u32 bits | u32 0 | u32 CRC-32 of all before it
namespace dechirp {
namespace {

constexpr std::size_t kSdriqHeaderBytes = 32;
constexpr std::size_t kSdriqCheckedBytes = 28;

}  // namespace

bool starts_as_sdriq(ByteStream& stream) {
  const std::string_view header = stream.peek(kSdriqHeaderBytes);
  const auto bits = field_at<std::uint32_t>(header, 20);
  if (header.size() < kSdriqHeaderBytes || (bits != 16 && bits != 24)) return false;
  boost::crc_32_type crc;
  crc.process_bytes(header.data(), kSdriqCheckedBytes);
  return crc.checksum() == field_at<std::uint32_t>(header, kSdriqCheckedBytes);
}

ContainerPtr open_sdriq(ByteStream stream, const ReadOptions& /*options*/) {
  if (!starts_as_sdriq(stream)) {
    refuse_file(stream.name(),
                "its SDRangel header is damaged: the CRC or the number of bits is wrong.\nMend it with SDRangel's "
                "rescuesdriq");
  }
  const std::string header = stream.take(kSdriqHeaderBytes);
  FileLayout layout{.name = stream.name(), .kind = "SDRangel", .type = {.bytes = 2}};
  if (field_at<std::uint32_t>(header, 20) == 24) layout.type = {.bytes = 4, .headroom_bytes = 1};
  if (const auto rate_hz = field_at<std::uint32_t>(header, 0); rate_hz > 0) layout.sample_rate_hz = rate_hz;

  Segment segment{.center_frequency_hz = static_cast<double>(field_at<std::uint64_t>(header, 4))};
  if (segment.center_frequency_hz > kMaxStreamHz) {
    refuse_file(stream.name(),
                fmt::format("its SDRangel header gives a frequency of {} Hz", *segment.center_frequency_hz));
  }
  // Older versions count seconds, and as milliseconds these would end in 1973.
  constexpr std::uint64_t kMostSeconds = 100'000'000'000;
  if (const auto time = field_at<std::uint64_t>(header, 12); time > 0) {
    segment.time_ns = seconds_after(seconds_after(0, time < kMostSeconds ? time : time / 1000),
                                    time < kMostSeconds ? 0 : time % 1000 / 1000.0L);
  }
  return open_rest(std::move(stream), std::move(layout), segment);
}

}  // namespace dechirp
