#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(open_npy, data, size);
  fuzz::check_reader(open_npy, data, size,
                     {.claims = {.forced = {.format = SampleFormat{Component::i16, size % 2 == 0}}}});
  return 0;
}
