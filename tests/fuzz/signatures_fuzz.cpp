#include <boost/crc.hpp>

#include "tests/fuzz/recording_checks.hpp"

// Telling the formats apart, and SDRangel's header, whose signature is its CRC.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(fuzz::open_any, data, size, {.claims = {.assumed = {.format = SampleFormat{}}}});

  constexpr std::size_t kCrcAt = 28;
  std::vector<std::uint8_t> mended(data, data + size);
  mended.resize(std::max(size, kCrcAt + 4));
  boost::crc_32_type crc;
  crc.process_bytes(mended.data(), kCrcAt);
  const std::uint32_t checksum = crc.checksum();
  std::memcpy(&mended[kCrcAt], &checksum, sizeof checksum);
  fuzz::check_reader(open_sdriq, mended.data(), mended.size());
  return 0;
}
