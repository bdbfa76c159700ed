#include "pipeline/post/line_ghosts.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

/// How many cells two boxcars share, against the distance between their centres: a trapezium.
struct Overlap {
  double height = 0;
  /// Half of its top, and half of its base.
  double top = 0;
  double base = 0;

  [[nodiscard]] double at(double distance) const { return std::clamp(base - std::abs(distance), 0.0, height); }
  [[nodiscard]] double area_to(double distance) const {
    const double slope = std::clamp(std::abs(distance) - top, 0.0, height);
    return std::copysign(height * (std::min(std::abs(distance), top) + slope) - slope * slope / 2, distance);
  }
  [[nodiscard]] double mean(double from, double to) const {
    return std::abs(to - from) < 1e-6 ? at(from) : (area_to(to) - area_to(from)) / (to - from);
  }
  [[nodiscard]] double most(double from, double to) const {
    return from * to <= 0 ? height : std::max(at(from), at(to));
  }
};

}  // namespace

LineGhosts::LineGhosts(std::span<const double> positions)
    : count_(std::min<std::size_t>(positions.size(), kLineParts)) {
  for (std::size_t p = 0; p < count_; ++p)
    parts_[p] = {positions[p * positions.size() / count_], positions[(p + 1) * positions.size() / count_ - 1]};
}

double LineGhosts::ghost(const LineEvent& signal, const LineEvent& other, double skirt) const {
  const double height = std::min(signal.width, other.width);
  const double base = (signal.width + other.width) / 2 + skirt;
  const Overlap overlap{height, base - height, base};
  const auto distance = [&](double position) {
    return other.centre - signal.centre - (other.sweep - signal.sweep) * position;
  };
  if (overlap.most(distance(0), distance(1)) == 0) return 0;
  double shared = 0;
  for (std::size_t p = 0; p < count_; ++p) {
    const double from = distance(parts_[p].first);
    const double to = distance(parts_[p].last);
    // A part that noise has pulled down holds as much as any.
    const double part = std::max<double>(signal.parts[p], signal.is_clumped ? 0 : signal.sigma / 2 / count_);
    shared += part * (signal.is_clumped ? overlap.most(from, to) : overlap.mean(from, to));
  }
  return shared / std::sqrt(signal.width * other.width);
}

}  // namespace dechirp
