#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/host/noise.hpp"
#include "kernels/operations/excise.hpp"

// The level of the noise across one frame: constant, or with one step. A whole signal lies between the frame's edges,
// so those say what the level is, and the rest of the frame only says it more exactly.
//
//    edge        signal                    step            edge
//   |----|______/^^^^^^\______________________|^^^^^^^^^^^|----|
//    <---------------- before ---------------> <--- after ---->
namespace dechirp {

/// Of the mean powers of some blocks.
template <class Real>
struct BlockSum {
  Real power = 0;
  Real blocks = 0;

  [[nodiscard]] Real mean() const { return power / std::max<Real>(blocks, 1); }
  BlockSum& operator+=(BlockSum other) { return *this = {power + other.power, blocks + other.blocks}; }
};

/// A frame's whole blocks, in units of the noise estimate.
template <class Real>
struct Profile {
  std::uint32_t parts = 0;
  Real independent_share = 1;
  /// The most that noise alone should give, if its gain has not changed.
  Real expected = 1;
  std::array<BlockSum<Real>, kProfileParts> sums{};
  Real loudest = 0;
  std::array<BlockSum<Real>, 2> edges{};
  std::array<Real, 2> edge_correlations{};

  /// The relative deviation of the mean of that many blocks.
  [[nodiscard]] Real sigma(Real blocks) const { return 1 / std::sqrt(blocks * kBlockSamples * independent_share); }
  [[nodiscard]] BlockSum<Real> sum(std::uint32_t first, std::uint32_t end) const {
    BlockSum<Real> total;
    for (std::uint32_t part = first; part < end; ++part) total += sums[part];
    return total;
  }
};

template <class Real>
struct Levels {
  /// The first part that has the level `after`.
  std::uint32_t split = 0;
  Real before = 1;
  Real after = 1;
};

/// 1 if chance explains the difference. Doubt goes upwards, as too low a level makes false alarms.
template <class Real>
Real counted_level(Real level, Real sigma) {
  return level > kLeastFloor && std::abs(std::log(level)) > kLevelSigmas * sigma ? level * (1 + sigma) : 1;
}

/// The mean of the parts [first, end), less the loudest run of them that could be one signal.
template <class Real>
Real level_of_side(const Profile<Real>& profile, std::uint32_t first, std::uint32_t end, Real edge,
                   std::uint32_t signal_parts) {
  std::uint32_t loudest = first;
  Real most = 0;
  Real excess = 0;
  for (std::uint32_t part = first; part + signal_parts < end; ++part) {
    const auto excess_of = [&](BlockSum<Real> sum) { return sum.power - edge * sum.blocks; };
    excess += excess_of(profile.sums[part + signal_parts]) - excess_of(profile.sums[part]);
    if (excess > most) most = excess, loudest = part + 1;
  }
  BlockSum<Real> rest = profile.sum(first, loudest);
  rest += profile.sum(loudest + signal_parts, end);
  const BlockSum<Real> used = rest.blocks >= kEdgeBlocks ? rest : profile.sum(first, end);
  const Real edge_sigma = profile.sigma(kEdgeBlocks);
  const bool trusts_edge = used.blocks < kEdgeBlocks || used.mean() > edge * (1 + kLevelSigmas * edge_sigma);
  const Real level = trusts_edge ? counted_level(edge, edge_sigma)
                                 : counted_level(used.mean(), profile.sigma(std::max<Real>(rest.blocks, kEdgeBlocks)));
  return level < kRingingShare * profile.loudest ? std::min(level, profile.expected) : level;
}

/// The likeliest first part after a step between those levels. A signal counts as no more than the louder.
template <class Real>
std::uint32_t find_step(const Profile<Real>& profile, Real before, Real after) {
  const Real odds = std::log(after / before);
  std::uint32_t step = 0;
  Real best = 0;
  Real likelihood = 0;
  for (std::uint32_t part = 0; part < profile.parts; ++part) {
    const Real level = std::min(profile.sums[part].mean(), Real{1.5} * std::max(before, after));
    likelihood += profile.sums[part].blocks * (odds + level / after - level / before);
    if (likelihood > best) best = likelihood, step = part + 1;
  }
  return step;
}

/// Each cell of a circular row gathers the whole frame, so there the mean is the level.
template <class Real>
Levels<Real> fit_levels(const Profile<Real>& profile, bool circular, std::uint32_t signal_parts) {
  const BlockSum<Real> all = profile.sum(0, profile.parts);
  if (all.blocks < 2 * kEdgeBlocks) return {};
  if (circular) return {.after = counted_level(all.mean(), profile.sigma(all.blocks))};

  // A narrowband edge holds part of a chirp, unless the band itself is narrow.
  const auto is_chirp = [&](std::size_t side) {
    return profile.edge_correlations[side] > kNarrowbandCorrelation && profile.independent_share > kWidebandShare;
  };
  const Real first = std::max<Real>(profile.edges[0].mean(), kLeastFloor);
  const Real last = std::max<Real>(profile.edges[1].mean(), kLeastFloor);
  const Real quieter = is_chirp(0) && is_chirp(1) ? std::min({first, last, profile.expected}) : std::min(first, last);
  const Real before = is_chirp(0) ? quieter : first;
  const Real after = is_chirp(1) ? quieter : last;
  if (std::abs(std::log(after / before)) < kStepSigmas * profile.sigma(kEdgeBlocks)) {
    return {.after = level_of_side(profile, 0, profile.parts, (before + after) / 2, signal_parts)};
  }
  // The parts beside the step may hold some of it, and take the louder level.
  const std::uint32_t step = find_step(profile, before, after);
  const std::uint32_t early = std::max(step, 1U) - 1;
  const std::uint32_t late = std::min(step + 1, profile.parts);
  return {after > before ? early : late, level_of_side(profile, 0, early, before, signal_parts),
          level_of_side(profile, late, profile.parts, after, signal_parts)};
}

}  // namespace dechirp
