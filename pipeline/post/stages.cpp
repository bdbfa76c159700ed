#include "pipeline/post/stages.hpp"

#include <algorithm>

#include "pipeline/diagnosis/trial_check.hpp"
#include "pipeline/post/rate_cap.hpp"

namespace dechirp {
namespace {

DetectionStage count_vetoes(bool keep, SearchStatus& status) {
  return [keep, &status](std::vector<Detection>& detections, double /*settled_s*/) {
    std::erase_if(detections, [&](const Detection& detection) {
      if (!detection.veto.empty()) ++status.vetoed[detection.veto];
      return !detection.veto.empty() && !keep;
    });
  };
}

void put_in_time_order(std::vector<Detection>& detections, double /*settled_s*/) {
  std::ranges::stable_sort(detections, {}, &Detection::index);
}

}  // namespace

std::vector<DetectionStage> make_stages(const SearchPlan& plan, const EpochContext& context, SearchStatus& status) {
  const SearchSettings& settings = plan.settings;
  std::vector<DetectionStage> stages;
  // First, because a signal that lies outside the trials may have been vetoed for its shape.
  if (context.diagnoser != nullptr) stages.emplace_back(TrialCheck(plan, context.epoch, *context.diagnoser));
  stages.push_back(count_vetoes(settings.keep_vetoed, status));
  if (settings.max_detections_per_s) {
    stages.emplace_back(RateCap(*settings.max_detections_per_s, status.detections_capped));
  }
  stages.emplace_back(put_in_time_order);
  return stages;
}

void pass_on(std::vector<Detection> detections, const std::vector<DetectionStage>& stages, double settled_s,
             SearchStatus& status, ResultSink& sink) {
  for (const DetectionStage& stage : stages) stage(detections, settled_s);
  status.detections += detections.size();
  for (const Detection& detection : detections) sink.on_detection(detection);
}

}  // namespace dechirp
