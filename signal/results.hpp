#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "dechirp/detection.hpp"
#include "dechirp/signal.hpp"

namespace dechirp {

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
  /// One for each row.
  std::span<const double> trials;
  /// For a kind with a `row_label`, that of each row.
  std::span<const std::string> labels;
  std::variant<FrequencyAxis, TimeAxis> axis;
  /// [trial][column].
  std::span<const float> power;
  /// UTC at `index`.
  std::optional<std::int64_t> time_ns{};
  /// Of the input.
  double sample_rate_hz = 1;
  /// Of the search's band, or else of the input.
  double center_frequency_hz = 0;
  /// What JSON calls the labels.
  std::string labels_key{};
  std::string stream = "input";
};

}  // namespace dechirp
