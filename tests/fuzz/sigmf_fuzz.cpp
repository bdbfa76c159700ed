#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  // The metadata is its own samples.
  const auto open = [](ByteStream meta, const ReadOptions& options) {
    const std::string path = meta.name();
    return open_sigmf(std::move(meta), options, [&](const std::string& /*name*/) { return ByteStream(path); });
  };
  fuzz::check_reader(open, data, size);
  fuzz::check_reader(open, data, size, {.start_s = 5e-6, .duration_s = 2e-5});
  return 0;
}
