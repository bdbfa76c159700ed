#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "signal/status.hpp"

namespace dechirp {

/// Counts durations in bins 2% wide, from a microsecond to half an hour.
class LatencyHistogram {
 public:
  void add(std::chrono::duration<double, std::micro> latency, std::uint64_t count = 1);
  /// Percentiles are their bins' upper edges.
  [[nodiscard]] LatencySummary summary() const;

 private:
  static constexpr int kBinsPerOctave = 32;

  std::array<std::uint64_t, 31 * kBinsPerOctave> counts_{};
  std::uint64_t total_ = 0;
  double max_us_ = 0;
  double sum_us_ = 0;
  /// Between each of kLatencyBoundsUs and the one before; the last is beyond them all.
  std::array<std::uint64_t, kLatencyBoundsUs.size() + 1> coarse_counts_{};
};

}  // namespace dechirp
