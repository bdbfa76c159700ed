#pragma once

#include <vector>

#include "scan/outline.hpp"

namespace dechirp::scan {

/// Anything that repeats, such as a train of pulses, is a comb of carriers. This makes each comb one carrier, which has
/// the comb's width and the period of what repeats.
std::vector<Outline> fold_combs(std::vector<Outline> outlines);

}  // namespace dechirp::scan
