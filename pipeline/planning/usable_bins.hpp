#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// For each bin of a transform of that length, lowest frequency first: 1 if it is in the band and not masked.
std::vector<std::uint8_t> usable_bins(const SearchPlan& plan, std::uint32_t length);

}  // namespace dechirp
