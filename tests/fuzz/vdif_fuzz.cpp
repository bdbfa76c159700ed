#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(open_vdif, data, size);
  fuzz::check_reader(open_vdif, data, size, {.claims = {.assumed = {.sample_rate_hz = 1e6}}, .channel = size % 2});
  return 0;
}
