#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const std::string name(reinterpret_cast<const char*>(data), size);
  const std::string path = fuzz::file_in_memory("16 bytes of data");
  fuzz::check_recording([&](const ReadOptions& options) { return open_raw(ByteStream(path).part(name, 16), options); },
                        {.claims = {.assumed = {.format = SampleFormat{}, .sample_rate_hz = 1}}});
  return 0;
}
