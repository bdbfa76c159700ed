#pragma once

#include <memory>
#include <string_view>

#include "pipeline/joining/joiner.hpp"

namespace dechirp {

/// Joins detections that are short straight lines in time and frequency into tracks, and tracks that repeat into
/// trains. The kind's trial is the rate in Hz/s, and `frequency_field` the frequency at the middle of a detection's
/// extent.
std::shared_ptr<Joiner> join_chirps(const SearchPlan& plan, double center_hz, std::string_view frequency_field);

}  // namespace dechirp
