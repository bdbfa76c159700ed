#pragma once

#include <cstdint>
#include <optional>

#include "signal/sample_format.hpp"

namespace dechirp {

/// The centres of a stream's frequency channels, on the sky.
struct FrequencyChannels {
  std::uint32_t count = 1;
  double first_frequency_hz = 0;
  double step_hz = 0;

  bool operator==(const FrequencyChannels&) const = default;
};

/// What a stream carries. A sample is [polarisation or input][frequency channel].
struct Stream {
  enum class Sideband { upper, lower };

  SampleFormat format{};
  double sample_rate_hz = 0;
  double center_frequency_hz = 0;
  Sideband sideband = Sideband::upper;
  /// Polarisations or inputs, 1 to 16.
  std::uint32_t channels = 1;
  /// With these the values are detected powers. Without them they are the voltages of one band.
  std::optional<FrequencyChannels> spectra{};

  [[nodiscard]] bool is_lower_sideband() const { return sideband == Sideband::lower; }
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * channels * (spectra ? spectra->count : 1); }
  bool operator==(const Stream&) const = default;
};

}  // namespace dechirp
