#include "pipeline/timeline.hpp"

#include <algorithm>

namespace dechirp {

void Timeline::add(std::int64_t index, std::int64_t samples, const std::optional<Stamp>& stamp) {
  if (runs_.empty() || runs_.back().end != index) runs_.push_back({index, index});
  runs_.back().end += samples;
  first_ = first_.value_or(index);
  end_ = index + samples;
  if (stamp && (stamps_.empty() || stamps_.back() != *stamp)) stamps_.push_back(*stamp);
}

void Timeline::forget_before(std::int64_t index) {
  while (!runs_.empty() && runs_.front().end <= index) runs_.pop_front();
  while (stamps_.size() > 1 && stamps_[1].index <= index) stamps_.pop_front();
}

std::int64_t Timeline::count(std::int64_t first, std::int64_t end) const {
  std::int64_t present = 0;
  for (auto run = std::ranges::upper_bound(runs_, first, {}, &Run::end); run != runs_.end() && run->first < end;
       ++run) {
    present += std::min(run->end, end) - std::max(run->first, first);
  }
  return present;
}

std::optional<std::int64_t> Timeline::time_ns(std::int64_t index) const {
  if (stamps_.empty()) return std::nullopt;
  const auto after = std::ranges::upper_bound(stamps_, index, {}, &Stamp::index);
  return (after == stamps_.begin() ? after : std::prev(after))->time_at(index, sample_rate_hz_);
}

}  // namespace dechirp
