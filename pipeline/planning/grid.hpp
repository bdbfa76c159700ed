#pragma once

#include "pipeline/planning/plan.hpp"
#include "signal/status.hpp"

namespace dechirp {

SearchGrid grid_of(const SearchPlan& plan);

}  // namespace dechirp
