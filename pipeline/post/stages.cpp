#include "pipeline/post/stages.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

/// Counts by the second of stream time, or by as many seconds as allow one detection.
DetectionStage limit_rate(double per_s, SearchStatus& status) {
  return [per_s, &status, latest_period = -1.0, in_period = 0.0](std::vector<Detection>& detections) mutable {
    status.detections_capped += std::erase_if(detections, [&](const Detection& detection) {
      const double period = std::floor(detection.time_s * std::min(per_s, 1.0));
      if (period > latest_period) in_period = 0;
      latest_period = std::max(latest_period, period);
      return ++in_period > std::max(per_s, 1.0);
    });
  };
}

void put_in_time_order(std::vector<Detection>& detections) {
  std::ranges::stable_sort(detections, {}, &Detection::index);
}

}  // namespace

std::vector<DetectionStage> make_stages(const SearchSettings& settings, SearchStatus& status) {
  std::vector<DetectionStage> stages;
  if (settings.max_detections_per_s) stages.push_back(limit_rate(*settings.max_detections_per_s, status));
  stages.emplace_back(put_in_time_order);
  return stages;
}

}  // namespace dechirp
