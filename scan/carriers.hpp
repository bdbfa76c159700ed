#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scan/sweep.hpp"
#include "signal/iq.hpp"

namespace dechirp::scan {

/// The narrow lines in the spectra of the samples [first, last), as one tone for each half of a frame. Frames may reach
/// into the other samples. A line at `offset_frequency` is the receiver's own, and is left out.
std::vector<Track> find_carriers(std::span<const Iq> samples, std::size_t first, std::size_t last,
                                 double offset_frequency);

}  // namespace dechirp::scan
