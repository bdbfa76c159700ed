#include "pipeline/post/line_ghosts.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

/// A signal's profile is 1 within `core` of its centre. At u tails beyond that, it is kTailHeight / (1 + u)^3.
struct Overlap {
  static constexpr double kTailHeight = 0.5;

  double core = 0;
  double tail = 0;
  /// Half of the boxcar that takes part of it.
  double half = 0;

  /// The profile's integral from its centre, and that integral's own.
  [[nodiscard]] double area_to(double x) const {
    if (std::abs(x) <= core) return x;
    const double left = tail / (tail + std::abs(x) - core);
    return std::copysign(core + kTailHeight * tail / 2 * (1 - left * left), x);
  }
  [[nodiscard]] double volume_to(double x) const {
    const double beyond = std::abs(x) - core;
    if (beyond <= 0) return x * x / 2;
    return core * (core / 2 + beyond) + kTailHeight * tail / 2 * beyond * beyond / (tail + beyond);
  }

  /// What the boxcar takes at a distance from the centre, and over a range of distances.
  [[nodiscard]] double at(double distance) const { return area_to(distance + half) - area_to(distance - half); }
  [[nodiscard]] double most(double from, double to) const {
    return at(std::clamp(0.0, std::min(from, to), std::max(from, to)));
  }
  [[nodiscard]] double mean(double from, double to) const {
    if (std::abs(to - from) < 1e-2) return at(from);
    return (volume_to(to + half) - volume_to(to - half) - volume_to(from + half) + volume_to(from - half)) /
           (to - from);
  }
};

}  // namespace

LineGhosts::LineGhosts(std::span<const double> positions)
    : count_(std::min<std::size_t>(positions.size(), kLineParts)) {
  for (std::size_t p = 0; p < count_; ++p)
    parts_[p] = {positions[p * positions.size() / count_], positions[(p + 1) * positions.size() / count_ - 1]};
}

double LineGhosts::ghost(const LineEvent& signal, const LineEvent& other, double skirt, double tail) const {
  constexpr double kNegligibleSigma = 0.02;
  const Overlap overlap{signal.width / 2 + skirt, tail, other.width / 2};
  // The skirt allows for where the signal lies, and adds nothing to it.
  const double most_cells = std::min(signal.width + Overlap::kTailHeight * tail, other.width);
  const double to_sigma = 1 / std::sqrt(signal.width * other.width);
  const auto distance = [&](double position) {
    return other.centre - signal.centre - (other.sweep - signal.sweep) * position;
  };
  if (signal.sigma * overlap.most(distance(0), distance(1)) * to_sigma < kNegligibleSigma) return 0;
  double shared = 0;
  for (std::size_t p = 0; p < count_; ++p) {
    const double from = distance(parts_[p].first);
    const double to = distance(parts_[p].last);
    // A part that noise has pulled down holds as much as any.
    const double part = std::max<double>(signal.parts[p], signal.is_clumped ? 0 : signal.sigma / 2 / count_);
    shared += part * std::min(signal.is_clumped ? overlap.most(from, to) : overlap.mean(from, to), most_cells);
  }
  return shared * to_sigma;
}

}  // namespace dechirp
