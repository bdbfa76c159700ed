#pragma once

#include "pipeline/planning/plan.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// A signal that lasts is reported this often, in stream time.
inline constexpr double kOpenSignalPeriodS = 5;

SearchGrid grid_of(const SearchPlan& plan);

/// From the start of one span to that of the next.
double span_hop_s(const SearchPlan& plan);
/// The longest fade or gap within one signal.
double bridge_s(const SearchPlan& plan);

}  // namespace dechirp
