#include <algorithm>
#include <cstdlib>
#include <functional>

#include "config/mask_file.hpp"
#include "dechirp/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  constexpr std::uint32_t kChannels = 336;
  try {
    const auto channels = config::parse_channel_list({reinterpret_cast<const char*>(data), size}, "mask", kChannels);
    const bool rises = std::ranges::adjacent_find(channels, std::greater_equal()) == channels.end();
    if (!rises || (!channels.empty() && channels.back() >= kChannels)) std::abort();
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
