#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "kernels/host/noise.hpp"
#include "signal/iq.hpp"

// The inner loops of tuning and conditioning. Samples and bins are interleaved, and NaN where they are missing.
namespace dechirp::simd {

/// Over the samples that are not missing.
struct SampleSums {
  std::uint32_t count = 0;
  std::complex<double> sum;
  double power = 0;
};

/// Neighbouring outputs of a transform that lie in one part of the band.
struct BinRun {
  /// The part of bins that are not searched.
  static constexpr std::uint32_t kMasked = kMaxSegments + 1;

  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::uint32_t part = 0;
  /// As shares of its part: how much lies before the run, and one bin.
  float before = 0;
  float bin_share = 0;
};

struct SegmentSums {
  std::array<float, kMaxSegments> powers{};
  std::array<std::uint32_t, kMaxSegments> bins{};
};

struct ConditioningKernels {
  /// For the tuner. The arrays may lie anywhere, and have any size.
  Iq (*dot)(const Iq* a, const Iq* b, std::size_t count) = nullptr;
  SampleSums (*survey)(std::span<const Iq> samples) = nullptr;
  /// Subtracts `dc`, and puts zeros for missing samples.
  void (*centre)(std::span<Iq> samples, Iq dc) = nullptr;
  void (*taper)(std::span<Iq> samples, const float* window) = nullptr;

  /// The powers through a Hann window. Parts are segments. It reads one bin before the spectrum and a vector past it.
  SegmentSums (*sum_segments)(const Iq* spectrum, std::span<const BinRun> runs) = nullptr;
  /// `frames` are those since the restart, at most the last kNoiseFrames, ending with the frame in hand.
  NoiseEstimate<float> (*estimate_noise)(const BankPlan& bank,
                                         std::span<const FrameLevels<float>* const> frames) = nullptr;
  /// Multiplies by scale / sqrt(bandpass). Part p runs from the centre of segment p - 1 to that of segment p. The runs
  /// cover every output in order. It reads and writes up to a vector past the end.
  void (*flatten)(const Iq* spectrum, std::span<const BinRun> runs, std::span<const float> bandpass, float scale,
                  Iq* flat) = nullptr;
};

}  // namespace dechirp::simd
