#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "kernels/backend.hpp"

// The noise estimate. Each frame gives one level per segment. Robust means of those, first over the last kNoiseFrames
// frames and then over neighbouring segments, leave out what is brief and what is narrow. Every step is continuous in
// its inputs, so back ends that round differently still agree. kernels/reference/noise.cpp defines it, and this is what
// the back ends share.
namespace dechirp {

/// Noise is never taken to be further than this under a frame's whole power, where float rounding lies.
inline constexpr double kRoundingFloor = 1e-12;
inline constexpr double kLeastFloor = 1e-30;
/// Nor, by flattening, further than this under the band's mean, where leakage from the frame's edges lies.
inline constexpr double kLeakageFloor = 0.01;
/// A few samples at a frame's very edge say nothing through a Hann window. Its squares over them must sum to this.
inline constexpr double kLeastHannExposure = 1;
/// In a robust mean, values within a factor exp(kFullWeightSigmas sigma) of the lower median count fully, and those
/// beyond exp(kNoWeightSigmas sigma) not at all.
inline constexpr float kFullWeightSigmas = 3.5;
inline constexpr float kNoWeightSigmas = 5;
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
  /// kRoundingFloor times the mean power of the valid samples, DC included, plus kLeastFloor.
  Real floor = 0;

  /// Where a pulse hides the bandpass, that share of the mean level stands for every segment.
  void keep_noise(Real share) {
    if (share == 1) return;
    const Real mean = std::accumulate(levels.begin(), levels.end(), Real{0}) /
                      std::max<Real>(kMaxSegments - std::ranges::count(levels, Real{0}), 1);
    std::ranges::replace_if(
        levels, [](Real level) { return level > 0; }, share * mean);
  }
};

template <class Real>
struct NoiseEstimate {
  /// The level that flattening divides by, at each segment's centre.
  std::array<Real, kMaxSegments> bandpass{};
  /// The mean power that noise still has after that division.
  Real remainder = 1;
  float evidence = 0;
};

/// The frames that an estimate rests on; none if all are silent.
template <class Real>
struct Witnesses {
  Witnesses(const Conditioning& plan, std::span<const FrameLevels<Real>* const> frames) {
    Real best = 0;
    for (const auto* frame : frames) best = std::max(best, frame->weight);
    Real weights = 0;
    for (const auto* frame : frames) {
      if (best == 0 || frame->weight < Real{kLeastWeight} * best) continue;
      levels[count++] = frame->levels.data();
      weights += frame->weight;
    }
    evidence = best + (weights - best) * plan.frame_novelty;
    band_sigma = std::max<Real>(kLeastBandSigma, plan.segment_sigma / std::sqrt(std::max<Real>(evidence, 1)));
  }

  /// [frame][segment]
  std::array<const Real*, kNoiseFrames> levels{};
  std::size_t count = 0;
  Real evidence = 0;
  /// The relative scatter of neighbouring segments' means over these frames.
  Real band_sigma = 0;
};

/// What counts of a frame's change by `ratio` over `segments` segments: 1 if chance explains it. A fall counts only
/// with excision, in a frame that is mostly there, and is taken for a little less than it seems.
template <class Real>
Real counted_change(const BankPlan& bank, Real ratio, std::size_t segments, Real weight) {
  const Real sigma = bank.conditioning.value().segment_sigma / std::sqrt(static_cast<Real>(segments));
  const auto counted = [&](Real rise) { return std::max<Real>(1, std::min(rise, 1 + 4 * (rise - 1 - 5 * sigma))); };
  const bool falls = ratio < 1 && bank.excision && bank.excision->follows_falls && weight >= Real{kLeastWeight};
  return falls ? 1 / counted(1 / (ratio * (1 + sigma))) : counted(ratio);
}

template <class Real>
void report_noise(const Conditioning& plan, const NoiseEstimate<Real>& noise, FrameReport& report) {
  report.evidence = noise.evidence;
  if (noise.evidence == 0) return;
  const auto levels = std::span(noise.bandpass).first(plan.segments());
  report.noise_floor = std::accumulate(levels.begin(), levels.end(), Real{0}) / plan.segments();
  report.noise_ratio = noise.remainder / plan.total_share();
}

/// What noise of unit level gives a cell. A spectrum's cell gathers every valid sample; a circular filter's gathers its
/// share of them; a series is judged where it is whole. `exposure` is the sum of the squared window over those samples.
template <class Real>
Real gathered_noise(const BankPlan& bank, Real exposure) {
  const Real unfaded = bank.excision ? bank.excision->unfaded_share(bank.length) : 1;
  return bank.rows_are_spectra() ? exposure : bank.circular ? unfaded * exposure / bank.length : 1;
}

}  // namespace dechirp
