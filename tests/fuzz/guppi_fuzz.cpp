#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(open_guppi, data, size, {.channel = size % 2});
  fuzz::check_reader(open_guppi, data, size, {.channel = kAllChannels});
  fuzz::check_reader(open_guppi, data, size, {.start_s = 5e-6, .duration_s = 2e-5});
  return 0;
}
