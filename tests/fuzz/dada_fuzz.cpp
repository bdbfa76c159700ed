#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(open_dada, data, size, {.channel = size % 2});
  fuzz::check_reader(open_dada, data, size, {.channel = kAllChannels});
  return 0;
}
