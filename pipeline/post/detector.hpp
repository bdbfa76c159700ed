#pragma once

#include <memory>

#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Clusters a bank's peaks into one detection per signal, and sends those through the search's stages. It goes through
/// them from the most significant down, and accepts each that the signals before it do not explain. In a series it says
/// nothing of those before the input sample `report_from`. The plan and the status must outlive it.
std::unique_ptr<SpanReader> make_detector(const SearchPlan& plan, const EpochContext& context, SearchStatus& status,
                                          std::int64_t report_from);

/// The input samples before a span that can still affect what the detector decides there.
double detector_memory_samples(const SearchPlan& plan);

}  // namespace dechirp
