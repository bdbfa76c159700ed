#pragma once

#include <cstdint>

namespace dechirp {

/// A polyphase filterbank, which makes spectra of powers from voltages. Block m is centred on the input sample
/// m * length, and spectrum s is the sum of the blocks [s * average, (s + 1) * average) over all polarisations.
struct Channeliser {
  /// The input samples from one block to the next, and the channels that each of the input's is split into.
  std::uint32_t length = 1;
  std::uint32_t average = 1;
  /// Of the prototype filter, in blocks.
  std::uint32_t taps = 1;

  /// The input samples that a block reads to either side of its centre.
  [[nodiscard]] std::int64_t reach() const { return std::int64_t{length} * taps / 2; }
};

}  // namespace dechirp
