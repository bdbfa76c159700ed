#pragma once

#include <vector>

#include "scan/outline.hpp"

namespace dechirp::scan {

/// Leaves out the tracks that a stronger chirp at the same moment accounts for.
std::vector<Track> without_shadows(const std::vector<Track>& tracks);

/// Whether `other` is only a shadow of `signal`: its echo, image or harmonic, or what subtracting it left.
/// Harmonics are counted from `zero_frequency`.
bool explains(const Outline& signal, const Outline& other, double zero_frequency);

}  // namespace dechirp::scan
