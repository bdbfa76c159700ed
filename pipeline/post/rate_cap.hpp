#pragma once

#include <cstdint>
#include <vector>

#include "dechirp/detection.hpp"

namespace dechirp {

/// The stage for `max_detections_per_s`. Its period is a second of stream time, or as many as allow one detection.
/// The first half of a period's quota passes at once, unless the period before was over the cap. The rest wait for the
/// period's end, when the most significant take the room that is left. Vetoed detections always wait, and rank last.
class RateCap {
 public:
  /// `withheld` must outlive it.
  RateCap(double per_s, std::uint64_t& withheld);

  void operator()(std::vector<Detection>& detections, double settled_s);

 private:
  [[nodiscard]] double period_of(double time_s) const;
  void move_to(double period, std::vector<Detection>& passed);
  void take(Detection detection, std::vector<Detection>& passed);

  double periods_per_s_;
  double quota_;
  std::uint64_t& withheld_;

  double period_ = -1;
  /// Of this period: the true detections that came, and those that have passed.
  double offered_ = 0;
  double passed_ = 0;
  /// A heap, with the least significant on top.
  std::vector<Detection> waiting_;
  /// Of the period before.
  bool was_crowded_ = false;
  double room_left_ = 0;
};

}  // namespace dechirp
