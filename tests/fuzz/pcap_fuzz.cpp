#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const StreamClaims claims{.assumed = {.format = SampleFormat{Component::i8}, .sample_rate_hz = 1e6}};
  fuzz::check_reader(open_pcap, data, size);
  fuzz::check_reader(open_pcap, data, size, {.claims = claims});
  fuzz::check_reader(open_pcap, data, size, {.claims = claims, .packets = PacketSettings{PacketFraming::raw}});
  return 0;
}
