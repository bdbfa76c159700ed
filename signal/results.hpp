#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>

namespace dechirp {

struct Chirp {
  double rate_hz_per_s = 0;
  /// On the sky, at the detection's index.
  double frequency_hz = 0;
};

struct Pulse {
  double dm = 0;
  /// In input samples.
  std::int64_t width = 1;
};

struct Match {
  std::string replica;
  double doppler_hz = 0;
};

struct Detection {
  std::string search;
  std::int64_t epoch = 0;
  /// In input samples: a chirp's span's centre, a pulse's centre at the centre frequency, or a replica's start.
  std::int64_t index = 0;
  double time_s = 0;
  std::optional<std::int64_t> time_ns;
  double snr_db = 0;
  double log10_p = 0;
  double valid_fraction = 1;
  /// From a drift, a dispersion or a replica search.
  std::variant<Chirp, Pulse, Match> signal;
};

/// Column k lies at `first_frequency_hz + k * bin_hz` on the sky.
struct FrequencyAxis {
  double first_frequency_hz = 0;
  double bin_hz = 0;
  /// Input samples from one such array to the next.
  std::int64_t index_step = 0;
};

/// Column k averages the input samples from `index + k * index_step`.
struct TimeAxis {
  std::int64_t index_step = 1;
};

/// The powers of a search's chosen trials, or the input's spectrum. The views last for the call that passes them.
struct PowerArray {
  /// Empty for the input's spectrum.
  std::string search;
  std::int64_t epoch = 0;
  /// With a frequency axis, the centre of the first span averaged; with a time axis, where column 0 starts.
  std::int64_t index = 0;
  /// One rate, DM or Doppler shift for each row.
  std::span<const double> trials;
  /// The replica of each row; empty for the other kinds.
  std::span<const std::string> replicas;
  std::variant<FrequencyAxis, TimeAxis> axis;
  /// [trial][column].
  std::span<const float> power;
  /// UTC at `index`.
  std::optional<std::int64_t> time_ns{};
  /// Of the input.
  double sample_rate_hz = 1;
  /// Of the search's band, or else of the input.
  double center_frequency_hz = 0;
};

}  // namespace dechirp
