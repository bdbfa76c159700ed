#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(open_wav, data, size);
  fuzz::check_reader(fuzz::open_any, data, size, {.start_s = 1e-4, .duration_s = 1e-3});
  return 0;
}
