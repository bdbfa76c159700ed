#pragma once

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// Sets the bars of a screen whose segments and lines are laid out, so that it keeps nearly all that the exhaustive
/// search finds, and works out the share of the rows that noise then has it confirm. `misfit` is the mean square of how
/// far a trial lies from its line in a segment, in cells.
void set_bars(const SearchPlan& plan, double misfit, Screen& screen);

}  // namespace dechirp
