#pragma once

#include <memory>

#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Publishes what a search's ChainDetector finds, but for signals that ended before the input sample `report_from`.
/// The plan and the status must outlive it.
std::unique_ptr<SpanReader> make_chain_reader(const SearchPlan& plan, const EpochContext& context, SearchStatus& status,
                                              std::int64_t report_from);

}  // namespace dechirp
