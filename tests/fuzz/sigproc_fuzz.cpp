#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const auto open = [](ByteStream stream, const ReadOptions& /*options*/) { return open_sigproc(std::move(stream)); };
  fuzz::check_reader(open, data, size);
  fuzz::check_reader(open, data, size, {.start_s = 2e-3, .duration_s = 5e-3});
  return 0;
}
