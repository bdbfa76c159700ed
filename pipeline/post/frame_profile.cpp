#include "pipeline/post/frame_profile.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dechirp {

FrameProfile::FrameProfile(const SearchPlan& plan, std::span<const float> inputs)
    : part_cells_(blocks_in_part(plan.bank.length) * kBlockSamples),
      lead_(plan.lead),
      powers_per_part_(part_cells_ * plan.stream.channels / plan.bank.length *
                       std::accumulate(plan.bank.excision.value().segment_bins.begin(),
                                       plan.bank.excision.value().segment_bins.end(), 0.0)),
      parts_(blocks_in(plan.bank.length) / blocks_in_part(plan.bank.length)) {
  for (std::size_t i = 0; i < inputs.size(); ++i) levels_[i % kProfileParts] += inputs[i] / plan.stream.channels;
}

FrameProfile::Stretch FrameProfile::touching(double first, double end) const {
  const auto part = [&](double place) { return std::clamp<std::int64_t>(std::llround(place), 0, parts_); };
  return {part(std::floor((first + lead_) / part_cells_)), part(std::ceil((end + lead_) / part_cells_))};
}

double FrameProfile::mean(Stretch stretch) const {
  if (stretch.size() <= 0) return 1;
  return std::accumulate(levels_.begin() + stretch.first, levels_.begin() + stretch.end, 0.0) /
         static_cast<double>(stretch.size());
}

double FrameProfile::sigma(double parts) const { return 1 / std::sqrt(parts * powers_per_part_); }

double FrameProfile::level_outside(Stretch stretch) const {
  std::array<float, kProfileParts> outside = levels_;
  std::copy(levels_.begin() + stretch.end, levels_.end(), outside.begin() + stretch.first);
  const std::span<float> levels(outside.data(), parts_ - stretch.size());
  if (levels.empty()) return 1;
  std::ranges::sort(levels);
  const auto end = std::ranges::upper_bound(levels, levels[levels.size() / 4] * (1 + 4 * sigma(1)));
  const auto count = static_cast<double>(end - levels.begin());
  return std::accumulate(levels.begin(), end, 0.0) / count - sigma(count);
}

}  // namespace dechirp
