#pragma once

#include "kernels/operations/sweep_map.hpp"

namespace dechirp {

/// Appends the peaks of one column of `powers`, which is [column][bin]. `largest` is that column's highest cell.
void find_map_peaks(const SweepMap& map, const float* powers, std::uint32_t frame, std::uint32_t column, float largest,
                    float threshold, std::vector<MapPeak>& peaks);

}  // namespace dechirp
