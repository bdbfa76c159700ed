#pragma once

#include <cstdint>
#include <span>

#include "io/cutouts/cutout.hpp"

namespace dechirp {

/// Makes the two pictures of a cut-out that has all else. The pulse is centred on spectrum `center` in the first
/// channel, and `sweep` spectra later in each. Every channel is first given a mean of 0 and a variance of 1, so that a
/// strong one does not drown the rest, and so that what is masked or missing can be 0.
void fill_planes(const RecordedSpectra& spectra, std::int64_t center, std::span<const double> sweep, Cutout& cutout);

}  // namespace dechirp
