#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "signal/sample_format.hpp"

namespace dechirp {

/// The centres of a stream's frequency channels, on the sky.
struct FrequencyChannels {
  std::uint32_t count = 1;
  double first_frequency_hz = 0;
  double step_hz = 0;
  /// How many of them each coarse channel of the receiver was split into; 0 if that is not known.
  std::uint32_t per_coarse_channel = 0;

  [[nodiscard]] double frequency_hz(double channel) const { return first_frequency_hz + channel * step_hz; }
  [[nodiscard]] double middle_hz() const { return frequency_hz((count - 1) / 2.0); }
  bool operator==(const FrequencyChannels&) const = default;
};

/// What was observed, and with what. Text that is not known is empty.
struct Observation {
  std::string source{};
  std::string telescope{};
  /// J2000.
  std::optional<double> ra_deg{};
  std::optional<double> dec_deg{};
  /// The DM at which a time series has been made.
  std::optional<double> dm{};

  bool operator==(const Observation&) const = default;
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
  /// With these a sample is one spectrum: of detected powers if the format is real, and else of voltages. Their middle
  /// is the centre frequency. Without them the values are the voltages of one band.
  std::optional<FrequencyChannels> spectra{};
  Observation observation{};
  /// About how many samples there are, in a recording.
  std::optional<std::int64_t> recorded_samples{};

  [[nodiscard]] bool carries_powers() const { return spectra && !format.is_complex; }
  [[nodiscard]] bool is_lower_sideband() const { return sideband == Sideband::lower; }
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * channels * (spectra ? spectra->count : 1); }
  bool operator==(const Stream&) const = default;
};

}  // namespace dechirp
