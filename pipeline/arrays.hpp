#pragma once

#include <memory>

#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"

namespace dechirp {

/// Averages the rows of a power or spectrum bank and delivers them. The plan must outlive it.
std::unique_ptr<SpanReader> make_array_reader(const SearchPlan& plan, const EpochContext& context);

}  // namespace dechirp
