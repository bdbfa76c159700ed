#pragma once

#include <cstdint>

#include "kernels/operations/needs.hpp"

// Makes a plane with a row for each frequency channel, along which time runs. In each frame:
//
//   measure     each channel's mean and variance
//   follow      them with running estimates, and see how restless the channel is
//   weigh       the channels, leaving out the masked, the dead and the restless ones
//   normalise   and clip each value; take out each spectrum's mean, and turn down a spectrum that is still loud
//   halve       the time resolution, for each coarser plane
//
// A sum of one value from every row then has a variance of 1. kernels/host/running_baseline.cpp defines the steps.
namespace dechirp {

struct LineBank;

/// The running estimates remember this many frames.
inline constexpr std::uint32_t kBaselineFrames = 64;
/// They run in a relay (kernels/operations/relay.hpp), with laps of this many.
inline constexpr std::uint32_t kBaselineLap = 2 * kBaselineFrames;
/// A frame's mean counts as no more than this many deviations from the baseline. A channel that stays further off for
/// more frames than any signal lasts has changed, and its estimates start again.
inline constexpr float kBaselineSigmas = 4;
inline constexpr std::uint32_t kChangedFrames = 8;
/// A channel is left out if its frames' means scatter this many times as much, in variance, as those of the others.
inline constexpr float kRestlessRatio = 2;
/// The others are those that are left after this many rounds of that, less one.
inline constexpr int kRestlessRounds = 4;
/// The scatter starts as if it had been that of white noise for this many frames.
inline constexpr float kScatterPrior = 24;
/// The variance of n values counts as no more than 2 + this / n times the estimate.
inline constexpr float kVarianceSamples = 64;
inline constexpr float kLeastVariance = 1e-36F;
inline constexpr float kNoLimit = 1e9F;

struct RunningBaseline {
  /// Leaves out restless channels.
  bool excises = true;
  /// The zero-DM filter. What it takes out of every row becomes the plane's last row.
  bool removes_common = true;
  /// In deviations.
  float clip = kNoLimit;
  /// A channel whose mean over a frame is more deviations than this from its baseline is turned down to that.
  float frame_clip = kNoLimit;
  /// With the filter, a spectrum whose mean square is n times this is divided by n.
  float loud = kNoLimit;

  [[nodiscard]] static Needs needs(const LineBank& bank, const Geometry& geometry);
};

}  // namespace dechirp
