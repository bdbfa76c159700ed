#include "pipeline/post/stages.hpp"

#include <algorithm>
#include <limits>

#include "pipeline/diagnosis/trial_check.hpp"
#include "pipeline/joining/signal_stage.hpp"
#include "pipeline/post/rate_cap.hpp"

namespace dechirp {
namespace {

/// Stages hear of time's passing no more often than this, so that short spans stay cheap.
constexpr double kStageTickS = 1e-3;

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

Stages::Stages(const SearchPlan& plan, const EpochContext& context, SearchStatus& status)
    : plan_(plan), context_(context) {
  const SearchSettings& settings = plan.settings;
  // First, because a signal that lies outside the trials may have been vetoed for its shape.
  if (context.diagnoser != nullptr) stages_.emplace_back(TrialCheck(plan, context.epoch, *context.diagnoser));
  stages_.push_back(count_vetoes(settings.keep_vetoed, status));
  const auto signals = std::make_shared<SignalStage>(plan, context, status);
  stages_.emplace_back([signals](std::vector<Detection>& found, double settled_s) { signals->join(found, settled_s); });
  if (settings.max_detections_per_s) {
    stages_.emplace_back(RateCap(*settings.max_detections_per_s, status.detections_capped));
  }
  stages_.emplace_back(put_in_time_order);
  stages_.push_back(deliver_to(context.sink, status));
  stages_.emplace_back([signals](std::vector<Detection>& /*found*/, double /*settled_s*/) { signals->publish(); });
}

double Stages::settled_after(std::int64_t span) const {
  if (span == kEndOfSpans) return std::numeric_limits<double>::infinity();
  // A chain's signal may begin a lead before its end, and wait as long again for a better one.
  const std::int64_t undecided = plan_.bank.chain ? 2 * std::int64_t{plan_.lead} : plan_.horizon();
  return static_cast<double>((plan_.span_start(span + 1) - undecided) * plan_.decimation()) /
         plan_.stream.sample_rate_hz;
}

void Stages::pass_on(std::int64_t span, std::vector<Detection> detections) {
  context_.sink.on_span({plan_.settings.name, context_.epoch, span, detections});
  const double settled_s = settled_after(span);
  if (detections.empty() && settled_s < next_tick_s_) return;
  next_tick_s_ = settled_s + kStageTickS;
  for (const DetectionStage& stage : stages_) stage(detections, settled_s);
}

/// What passes in one of the cap's periods depends on the period before, and may wait until the next. A span may begin
/// before them all.
double Stages::memory_samples(const SearchPlan& plan) {
  const std::optional<double>& per_s = plan.settings.max_detections_per_s;
  const auto span = static_cast<double>(plan.bank.span_length() * plan.decimation());
  return per_s ? 3 * std::max(1 / *per_s, 1.0) * plan.stream.sample_rate_hz + span : 0;
}

}  // namespace dechirp
