#pragma once

#include <cstdint>
#include <optional>

#include "signal/sample_format.hpp"

namespace dechirp {

inline constexpr std::uint32_t kMaxChannels = 16;

/// What a configuration, a command line or a recording says of a stream.
struct StreamFacts {
  std::optional<SampleFormat> format{};
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_frequency_hz{};
  std::optional<std::uint32_t> channels{};
};

/// What the user says of a recording. Its own header outranks `assumed`, and `forced` outranks both.
struct StreamClaims {
  /// From a configuration file, which may be a preset written for another receiver.
  StreamFacts assumed{};
  /// From the command line.
  StreamFacts forced{};
};

}  // namespace dechirp
