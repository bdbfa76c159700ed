#pragma once

#include <array>
#include <span>

#include "kernels/plan.hpp"

// The noise estimate. Each frame gives one level per segment. Robust means of those, first over the last kNoiseFrames
// frames and then over neighbouring segments, leave out what is brief and what is narrow. Every step is continuous in
// its inputs, so back ends that round differently still agree.
namespace dechirp {

/// Noise is never taken to be further than this under a frame's whole power, where float rounding lies.
inline constexpr double kRoundingFloor = 1e-12;
/// Nor, by flattening, further than this under the band's mean, where leakage from the frame's edges lies.
inline constexpr double kLeakageFloor = 0.01;
/// Frames with less than this share of the best frame's weight stay out of the estimate.
inline constexpr double kLeastWeight = 0.6;
/// A bandpass may bend by about this much among neighbouring segments without any of them being an outlier.
inline constexpr double kLeastBandSigma = 0.03;

/// Smoothing cuts the top off a bulge in the bandpass. Where the square of a level exceeds the product of those one
/// reach to either side, this power of that ratio, which counts up to kLargestBulge, puts it back.
inline constexpr double kBulgePower = 0.2;
inline constexpr double kLargestBulge = 2.7;

/// What one input of one frame says of the noise.
template <class Real>
struct FrameLevels {
  /// The power per sample of white noise that would give the segment its mean; 0 where it has no bin to measure.
  std::array<Real, kMaxSegments> levels{};
  /// The share of the Hann window's energy that lies on valid samples; 0 for a silent frame.
  Real weight = 0;
  /// kRoundingFloor times the mean power of the valid samples, DC included, plus 1e-30.
  Real floor = 0;
};

template <class Real>
struct NoiseEstimate {
  /// The level that flattening divides by, at each segment's centre.
  std::array<Real, kMaxSegments> bandpass{};
  /// The mean power that noise still has after that division.
  Real remainder = 1;
  float evidence = 0;
};

/// The mean of the positive `values`, in which those within a factor exp(3.5 sigma) of the lower median count fully
/// and those beyond exp(5 sigma) not at all. It is 0 if there are none. Reorders `values`.
template <class Real>
Real robust_mean(std::span<Real> values, Real sigma);

/// `frames` are those since the restart, at most the last kNoiseFrames, oldest first, ending with the frame in hand.
template <class Real>
NoiseEstimate<Real> estimate_noise(const BankPlan& bank, std::span<const FrameLevels<Real>* const> frames);

}  // namespace dechirp
