#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dechirp {

/// A span that has been folded at one period. The pulse is in the middle of each row, and noise has a deviation of 1.
struct Profile {
  using Rows = std::vector<std::vector<float>>;

  std::string search;
  std::int64_t epoch = 0;
  /// The middle of what was folded, as in its detection.
  std::int64_t index = 0;
  double time_s = 0;
  std::optional<std::int64_t> time_ns{};
  double duration_s = 0;
  /// Its span goes on, and a later profile will replace it.
  bool open = false;

  double period_s = 0;
  double dm = 0;
  double sigma = 0;
  double width_s = 0;
  /// As in its detection.
  std::string veto{};

  /// [phase].
  std::vector<float> values{};
  /// [equal part of the duration][phase], earliest first.
  Rows by_time{};
  /// [sub-band][phase], lowest first, and the middle of each. A time series has none.
  Rows by_frequency{};
  std::vector<double> frequencies_hz{};
  std::string stream = "input";
};

}  // namespace dechirp
