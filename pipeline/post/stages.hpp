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

/// A search's stages for one epoch. The last give the sink its detections, and then its signals. The plan and the
/// status must outlive them.
class Stages {
 public:
  Stages(const SearchPlan& plan, const EpochContext& context, SearchStatus& status);

  /// Takes what the search decided on reading a span, or kEndOfSpans, through the stages.
  void pass_on(std::int64_t span, std::vector<Detection> detections);
  /// The input samples before a span that can still affect which detections pass there.
  static double memory_samples(const SearchPlan& plan);

 private:
  [[nodiscard]] double settled_after(std::int64_t span) const;

  const SearchPlan& plan_;
  EpochContext context_;
  std::vector<DetectionStage> stages_;
  double next_tick_s_ = 0;
};

}  // namespace dechirp
