#pragma once

#include <functional>
#include <vector>

#include "dechirp/detection.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Changes, reorders or removes the detections that one search has just made. They reach the first stage strongest
/// first. The search has no more to report before the stream time
/// `settled_s`, which is infinite in the last call. Time's passing alone brings a call, with no detections.
using DetectionStage = std::function<void(std::vector<Detection>& detections, double settled_s)>;

/// A search's stages for one epoch, in order. The last give the sink its detections, and then its signals. The plan and
/// the status must outlive them.
std::vector<DetectionStage> make_stages(const SearchPlan& plan, const EpochContext& context, SearchStatus& status);

void pass_on(std::vector<Detection> detections, const std::vector<DetectionStage>& stages, double settled_s);

}  // namespace dechirp
