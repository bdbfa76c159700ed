#include "pipeline/post/stages.hpp"

#include <algorithm>

#include "pipeline/diagnosis/trial_check.hpp"
#include "pipeline/joining/signal_stage.hpp"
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

DetectionStage deliver_to(ResultSink& sink, SearchStatus& status) {
  return [&sink, &status](std::vector<Detection>& detections, double /*settled_s*/) {
    status.detections += detections.size();
    for (const Detection& detection : detections) sink.on_detection(detection);
  };
}

}  // namespace

std::vector<DetectionStage> make_stages(const SearchPlan& plan, const EpochContext& context, SearchStatus& status) {
  const SearchSettings& settings = plan.settings;
  std::vector<DetectionStage> stages;
  // First, because a signal that lies outside the trials may have been vetoed for its shape.
  if (context.diagnoser != nullptr) stages.emplace_back(TrialCheck(plan, context.epoch, *context.diagnoser));
  stages.push_back(count_vetoes(settings.keep_vetoed, status));
  const auto signals = std::make_shared<SignalStage>(plan, context, status);
  stages.emplace_back([signals](std::vector<Detection>& found, double settled_s) { signals->join(found, settled_s); });
  if (settings.max_detections_per_s) {
    stages.emplace_back(RateCap(*settings.max_detections_per_s, status.detections_capped));
  }
  stages.emplace_back(put_in_time_order);
  stages.push_back(deliver_to(context.sink, status));
  stages.emplace_back([signals](std::vector<Detection>& /*found*/, double /*settled_s*/) { signals->publish(); });
  return stages;
}

void pass_on(std::vector<Detection> detections, const std::vector<DetectionStage>& stages, double settled_s) {
  for (const DetectionStage& stage : stages) stage(detections, settled_s);
}

}  // namespace dechirp
