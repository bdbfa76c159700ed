#include "searches/dispersion/burst_shape.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace dechirp::dispersion {

BandShapes::BandShapes(const BurstSearch& search, const LineBank& lines) {
  const std::size_t parts = std::min(lines.channels, kLineParts);
  const auto usable_in = [&](std::size_t first_part, std::size_t end_part) {
    return std::accumulate(lines.usable.begin() + first_part * lines.channels / parts,
                           lines.usable.begin() + end_part * lines.channels / parts, 0.0);
  };
  for (std::size_t p = 0; p < parts; ++p) {
    shares_.push_back(usable_in(p, p + 1) / usable_in(0, parts));
    ends_.emplace_back(search.positions[p * lines.channels / parts],
                       search.positions[(p + 1) * lines.channels / parts - 1]);
  }
  double share = 0;
  for (std::size_t i = 0; share < 0.249; ++i)
    share += shares_[lowest_.emplace_back(search.positions.front() == 0 ? i : parts - 1 - i)];
}

BandShapes::Shape BandShapes::shape_of(const LineEvent& event) const {
  constexpr double kMostNarrowShare = 0.3;
  constexpr double kNarrowSum = 0.7;
  constexpr double kPatchySum = 0.5;
  constexpr double kNothingSigma = 3;
  for (std::size_t p = 0; p + 1 < shares_.size(); ++p) {
    const double share = shares_[p] + shares_[p + 1];
    const double sum = event.parts[p] + event.parts[p + 1];
    const bool is_alone = sum > kNarrowSum * event.sigma && event.sigma - sum < kNothingSigma;
    if (share < kMostNarrowShare && is_alone) return Shape::narrow;
  }
  for (std::size_t p = 0; p + 1 < shares_.size(); ++p) {
    const double most = std::max(kPatchySum, 1.5 * (shares_[p] + shares_[p + 1]));
    if (event.parts[p] + event.parts[p + 1] > most * event.sigma) return Shape::patchy;
  }
  double sum = 0;
  double share = 0;
  for (const std::size_t p : lowest_) {
    sum += event.parts[p];
    share += shares_[p];
  }
  return sum >= share / 2 * event.sigma ? Shape::whole : Shape::broad;
}

double BandShapes::swept_share(const LineEvent& event) const {
  constexpr double kLeastShare = 1.0 / kLineParts / 2;
  double weights = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t p = 0; p < shares_.size(); ++p) {
    const auto [first, last] = ends_[p];
    // A part's own noise has a deviation of the root of its share.
    const double weight = std::pow(std::max(event.parts[p] - std::sqrt(shares_[p]), 0.0), 2);
    const double middle = (first + last) / 2;
    weights += weight;
    sum += weight * middle;
    squares += weight * (middle * middle + (last - first) * (last - first) / 12);
  }
  if (weights == 0) return 1;
  return std::clamp(std::sqrt(12 * std::max(squares / weights - std::pow(sum / weights, 2), 0.0)), kLeastShare, 1.0);
}

LineEvent BandShapes::without_flat(LineEvent event, double share) const {
  const double flat = share * std::exchange(event.sigma, 0);
  for (std::size_t p = 0; p < shares_.size(); ++p) {
    event.parts[p] = std::max(event.parts[p] - flat * shares_[p], 0.0);
    event.sigma += event.parts[p];
  }
  return event;
}

}  // namespace dechirp::dispersion
