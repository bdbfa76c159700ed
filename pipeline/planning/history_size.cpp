#include "pipeline/planning/history_size.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/planning/frame_cursor.hpp"

namespace dechirp {
namespace {

/// Beyond this, a noise estimate is rebuilt from fewer frames.
constexpr std::int64_t kMaxNoiseBytes = 256 << 20;

}  // namespace

std::int64_t samples_within_limit(const InputSettings& input, double seconds) {
  return std::llround(std::min(seconds, input.longest_history_s()) * input.sample_rate_hz);
}

std::int64_t samples_to_redo(const InputSettings& input, const std::vector<SearchPlan>& searches) {
  std::int64_t samples = 0;
  for (const SearchPlan& plan : searches) {
    if (plan.role == SearchPlan::Role::spectrum) continue;
    const FrameCursor cursor(plan, 1);
    const std::int64_t frame = cursor.frame_end(0) - cursor.frame_start(0);
    const std::int64_t unfinished = (plan.bank.circular ? 1 : 4) * cursor.span_step() + frame;
    const std::int64_t noise = cursor.noise_reach() + cursor.span_step() + frame;
    samples = std::max(samples, unfinished + std::min<std::int64_t>(noise, kMaxNoiseBytes / input.sample_bytes()));
  }
  return samples_within_limit(input, static_cast<double>(samples) / input.sample_rate_hz);
}

}  // namespace dechirp
