#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "pipeline/planning/plan.hpp"

// How many samples the history holds. Each count stops at the input's `longest_history_s`.
namespace dechirp {

std::int64_t samples_within_limit(const InputSettings& input, double seconds);

/// How many `buffer_s` lets wait. A history also has room for two slots.
inline std::int64_t buffered_samples(const InputSettings& input) {
  return std::max<std::int64_t>(samples_within_limit(input, input.buffer_s), 1);
}

/// How many a back end needs to take over these searches. Their outlines are enough.
std::int64_t samples_to_redo(const InputSettings& input, const std::vector<SearchPlan>& searches);

}  // namespace dechirp
