#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/spectra_ring.hpp"
#include "kernels/operations/period_bank.hpp"

// Statistics that outliers do not move, and what is done to the outliers. A missing value is NaN.
namespace dechirp {

struct RobustCentre {
  /// NaN if all are missing.
  float centre = 0;
  /// As a Gaussian's deviation. 0 if too few values, or too few distinct ones, tell it.
  float spread = 0;
};

/// Of up to kRobustBlock values.
RobustCentre robust_centre(std::span<const float> values);

/// The mean of the positive values that are under `cut` times itself; 0 if there are none.
float trimmed_mean(std::span<const float> values, float cut);

/// Beyond the limit a value counts for ever less, down to one deviation. Impulses then add next to no noise, and a
/// source whose every pulse is an outlier still adds up.
inline float tamed(float deviations, float limit) {
  const float size = deviations < 0 ? -deviations : deviations;
  if (!(size > limit)) return deviations;
  const float kept = std::max(1.0F, limit * (limit / size) * (limit / size));
  return deviations < 0 ? -kept : kept;
}

/// Splits a series into the centres of its blocks and the rest, those centres likewise, and so on. It tames the
/// outliers at every scale, and adds the scales up again without the slowest. Missing values become 0, and the rest are
/// in units of the finest scale's deviation.
void clean_series(std::span<float> series, std::uint32_t levels, float limit);
/// The same with blocks of uneven lengths. Taming a bright source in even ones mixes its harmonics with their rate.
void clean_series_unevenly(std::span<float> series, std::uint32_t levels, float limit);

/// Makes one frame's cells, [cell][channel], of its spectra. Returns the share of the cells that it took for impulses.
float make_cells(const PeriodBank& bank, const SpectraRing& spectra, std::int64_t first_spectrum, float* cells);

}  // namespace dechirp
