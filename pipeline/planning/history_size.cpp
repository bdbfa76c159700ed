#include "pipeline/planning/history_size.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

/// Beyond this, a noise estimate is rebuilt from fewer frames.
constexpr double kMaxWarmUpBytes = 256 << 20;
/// The same for all that a channelised search would need, whose spans are far too long to keep as voltages. What lies
/// before that is counted as dropped.
constexpr double kMaxChannelisedBytes = 256 << 20;

}  // namespace

std::int64_t samples_within_limit(const InputSettings& input, double seconds) {
  return std::llround(std::min(seconds, input.longest_history_s()) * input.sample_rate_hz);
}

std::int64_t samples_to_redo(const InputSettings& input, const std::vector<SearchPlan>& searches) {
  double samples = 0;
  for (const SearchPlan& plan : searches) {
    if (plan.role == SearchPlan::Role::spectrum) continue;
    // Warming up starts with a whole span.
    const Needs needs = plan.bank.needs();
    const double span = static_cast<double>((plan.bank.span_length() + plan.bank.hop) * plan.decimation());
    const double filter = static_cast<double>(plan.bank.filter_samples());
    const double warm_up = std::min(needs.warm_up_samples + span + filter, kMaxWarmUpBytes / input.sample_bytes());
    const double wanted = needs.replay_samples + warm_up;
    const double most = plan.bank.channeliser ? filter + kMaxChannelisedBytes / input.sample_bytes() : wanted;
    samples = std::max(samples, std::min(wanted, most));
  }
  return samples_within_limit(input, samples / input.sample_rate_hz);
}

}  // namespace dechirp
