#include "tests/fuzz/allocation_limit.hpp"
#include "tests/fuzz/recording_checks.hpp"

/// A frame may have 8 MiB, and so may a page of decoded samples.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  return dechirp::fuzz::limit_allocations(count, arguments, 9);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  fuzz::check_reader(open_vdif, data, size);
  fuzz::check_reader(open_vdif, data, size, {.claims = {.assumed = {.sample_rate_hz = 1e6}}, .channel = size % 2});
  return 0;
}
