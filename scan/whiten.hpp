#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scan/spectra.hpp"

namespace dechirp::scan {

/// The zeros that keep a whitening filter from wrapping around its block.
inline constexpr std::size_t kFilterRoom = 4096;

/// What is nearly always there, in each of `bins` bins: noise, and steady signals. `samples` have a power of about 1.
std::vector<float> background(std::span<const Iq> samples, std::size_t bins);

/// Filters `samples` so that their background is white, with a power of 1.
Samples whiten(std::span<const Iq> samples, std::span<const float> background);

}  // namespace dechirp::scan
