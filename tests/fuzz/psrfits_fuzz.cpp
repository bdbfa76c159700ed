#include "tests/fuzz/recording_checks.hpp"

// CFITSIO asks for as much memory as TFIELDS says, and copes with a refusal.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1:max_allocation_size_mb=512"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const auto open = [](ByteStream stream, const ReadOptions& /*options*/) {
    if (!starts_as_fits(stream)) throw InputError("no FITS file");
    return open_psrfits(stream);
  };
  fuzz::check_reader(open, data, size);
  return 0;
}
