#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "signal/results.hpp"

namespace dechirp::http {

inline constexpr std::size_t kMaxWaterfallBins = 1024;
/// Faster spectra are merged into rows of about this duration.
inline constexpr double kShortWaterfallRowS = 0.02;

/// The input's spectrum at a size that a screen can show. Each value is the largest of those that it stands for, so
/// that a narrow or a brief signal keeps its height.
struct WaterfallRow {
  std::int64_t epoch = 0;
  /// Of its start, which is a whole multiple of its duration.
  double time_s = 0;
  std::optional<std::int64_t> time_ns{};
  double duration_s = 0;
  double center_frequency_hz = 0;
  /// Of the middle of the first bin.
  double first_frequency_hz = 0;
  double bin_hz = 0;
  std::vector<float> power{};
};

class WaterfallReducer {
 public:
  /// Returns the row that this spectrum completes, if any. A row whose last spectrum is missing is left out.
  std::optional<WaterfallRow> add(const PowerArray& spectrum);

 private:
  WaterfallRow row_;
};

}  // namespace dechirp::http
