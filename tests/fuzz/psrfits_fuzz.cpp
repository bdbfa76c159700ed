#include "tests/fuzz/recording_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const auto open = [](ByteStream stream, const ReadOptions& /*options*/) {
    if (!starts_as_fits(stream)) throw InputError("no FITS file");
    return open_psrfits(stream);
  };
  fuzz::check_reader(open, data, size);
  return 0;
}
