#include "pipeline/post/rate_cap.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>
#include <utility>

namespace dechirp {
namespace {

bool outranks(const Detection& a, const Detection& b) {
  return std::tuple(!a.veto.empty(), a.log10_p, a.index) < std::tuple(!b.veto.empty(), b.log10_p, b.index);
}

}  // namespace

RateCap::RateCap(double per_s, std::uint64_t& withheld)
    : periods_per_s_(std::min(per_s, 1.0)), quota_(std::floor(std::max(per_s, 1.0))), withheld_(withheld) {}

void RateCap::operator()(std::vector<Detection>& detections, double settled_s) {
  std::ranges::stable_sort(detections, {}, [this](const Detection& detection) { return period_of(detection.time_s); });
  for (Detection& detection : std::exchange(detections, {})) take(std::move(detection), detections);
  move_to(period_of(settled_s), detections);
}

double RateCap::period_of(double time_s) const { return std::floor(time_s * periods_per_s_); }

void RateCap::move_to(double period, std::vector<Detection>& passed) {
  if (period <= period_) return;
  const bool is_next = period == period_ + 1;
  was_crowded_ = is_next && offered_ > quota_;
  room_left_ = quota_ - (is_next ? passed_ + static_cast<double>(waiting_.size()) : 0);
  std::ranges::sort_heap(waiting_, outranks);
  std::ranges::move(waiting_, std::back_inserter(passed));
  waiting_.clear();
  period_ = period;
  offered_ = passed_ = 0;
}

void RateCap::take(Detection detection, std::vector<Detection>& passed) {
  const double period = period_of(detection.time_s);
  move_to(period, passed);
  // Refining a detection's place can put it just inside a period that has ended.
  if (period < period_) {
    if (room_left_-- > 0) return passed.push_back(std::move(detection));
    ++withheld_;
    return;
  }
  const bool is_true = detection.veto.empty();
  if (is_true) ++offered_;
  if (is_true && !was_crowded_ && 2 * passed_ < quota_) {
    ++passed_;
    passed.push_back(std::move(detection));
  } else {
    waiting_.push_back(std::move(detection));
    std::ranges::push_heap(waiting_, outranks);
  }
  if (passed_ + static_cast<double>(waiting_.size()) <= quota_) return;
  std::ranges::pop_heap(waiting_, outranks);
  waiting_.pop_back();
  ++withheld_;
}

}  // namespace dechirp
