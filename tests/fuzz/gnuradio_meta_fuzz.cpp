#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  // Detached headers are their own samples.
  const auto open_detached = [](ByteStream headers, const ReadOptions& options) {
    ByteStream samples(headers.name());
    return open_detached_gnuradio_meta(std::move(headers), std::move(samples), options);
  };
  fuzz::check_reader(open_gnuradio_meta, data, size);
  fuzz::check_reader(open_detached, data, size, {.start_s = 5e-6, .duration_s = 2e-5});
  return 0;
}
