#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  // The description is its own samples.
  const auto open = [](ByteStream inf, const ReadOptions& /*options*/) {
    ByteStream samples(inf.name());
    return open_presto(std::move(inf), std::move(samples));
  };
  fuzz::check_reader(open, data, size);
  fuzz::check_reader(open, data, size, {.start_s = 2e-3, .duration_s = 5e-2});
  return 0;
}
