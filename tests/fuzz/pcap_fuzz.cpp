#include "tests/fuzz/allocation_limit.hpp"
#include "tests/fuzz/recording_checks.hpp"

/// libpcap believes a block of up to 16 MiB.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  return dechirp::fuzz::limit_allocations(count, arguments, 17);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const StreamClaims claims{.assumed = {.format = SampleFormat{Component::i8}, .sample_rate_hz = 1e6}};
  // What cannot be opened twice is surveyed from a copy.
  const auto open_once = [](ByteStream stream, const ReadOptions& options) {
    return open_pcap(std::move(stream).part("pipe", UINT64_MAX), options);
  };
  fuzz::check_reader(open_once, data, size);
  fuzz::check_reader(open_pcap, data, size, {.claims = claims});
  fuzz::check_reader(open_pcap, data, size, {.claims = claims, .packets = PacketSettings{PacketFraming::raw}});
  const PacketSettings guarded{.allowed_senders = {IpNetwork::parse("127.0.0.1").value()}, .stream_id = 0};
  if (size % 2 == 0) fuzz::check_reader(open_pcap, data, size, {.claims = claims, .packets = guarded, .port = 4991});
  return 0;
}
