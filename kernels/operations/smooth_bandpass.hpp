#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "kernels/operations/needs.hpp"

// Makes a plane with a row for each of a frame's spectra, along which frequency runs. The band is cut into tiles, and
// for each tile of each frame:
//
//   average     each channel over time, leaving out the loudest parts of the frame
//   smooth      that into a bandpass: a parabola where one fits, and else a running median
//   measure     each spectrum's mean and variance over the bandpass, leaving out the patches that hold signals
//   normalise   each value by those
//   halve       the resolution, for each coarser plane
//
// A sum of one value from every row then has a variance of 1. No frame depends on another.
// kernels/host/smooth_bandpass.cpp defines the steps.
namespace dechirp {

struct LineBank;
struct LineFrame;

/// The average is of this many parts of the frame, less up to kLoudParts.
inline constexpr std::uint32_t kAverageParts = 8;
inline constexpr std::uint32_t kLoudParts = 3;
/// The running median takes this many channels to either side.
inline constexpr std::uint32_t kMedianReach = 15;
/// The parabola goes through the medians of every so many channels, if there are enough of them.
inline constexpr std::uint32_t kProbeChannels = 32;
inline constexpr std::uint32_t kLeastProbes = 6;
/// It fits if their mean square about it is at most this many times the square of the median second difference. Noise
/// alone gives 0.0186.
inline constexpr float kLargestMisfit = 0.03F;
/// This many of them may be left out, if each stands above it by this many such differences.
inline constexpr std::uint32_t kBroadProbes = 4;
inline constexpr float kBroadProbeHeight = 0.45F;
/// A spectrum's tile has at most this many patches, of at least this many channels.
inline constexpr std::uint32_t kPatches = 32;
inline constexpr std::uint32_t kPatchChannels = 32;
/// A patch is left out if its mean lies this many of its own deviations from the median patch's, or if its variance is
/// this many times more or less.
inline constexpr float kPatchSigmas = 6;
inline constexpr float kPatchRatio = 6;
/// A spectrum's tile whose deviation is under this share of the bandpass holds no noise, and is left out.
inline constexpr float kLeastSpread = 1e-6F;
/// Values are kept within these, in deviations.
inline constexpr float kLowestValue = -5;
inline constexpr float kHighestValue = 1e12F;
/// The square of a difference between two values counts as no more than this.
inline constexpr float kLargestStep = 16;
/// Skewed noise that is kept within one deviation of its mean has a lower mean, by its lean. Unlike the third moment, a
/// few signals barely move that. For gamma noise with a lean of kLeanUnit x, the skewness is within 1% of
/// x + kLeanCubed x^3 + kLeanEleventh x^11.
inline constexpr float kLeanUnit = 0.08066F;
inline constexpr float kLeanCubed = 0.02F;
inline constexpr float kLeanEleventh = 0.00078F;
inline constexpr float kLargestLean = 1.72F;
/// A correlation of fewer standard errors counts as none.
inline constexpr float kCorrelationSigmas = 4;
inline constexpr std::uint32_t kLeastTile = 1024;
inline constexpr std::uint32_t kLargestTile = 16384;

/// What measuring adds up, over a tile of one spectrum or of all.
struct TileSums {
  /// The values that are not missing, and those of them that are searched.
  float valid = 0;
  float live = 0;
  /// The sum of each of those's deviation over its mean. Values that may be negative add nothing.
  float spread = 0;
  /// Of a sample of the normalised values: how many, their sum when each is kept within 1 of 0, and the squares of the
  /// differences to the next channel and to the third.
  float sampled = 0;
  float lean = 0;
  float near_steps = 0;
  float far_steps = 0;
  /// The spectra that are searched.
  float rows = 0;
};

struct SmoothBandpass {
  /// In channels, a power of two. The last tile takes what is left over too.
  std::uint32_t tile = kLeastTile;

  [[nodiscard]] std::uint32_t tiles(std::uint32_t channels) const { return std::max(channels / tile, 1U); }
  /// A tile of a spectrum is in the sample if their numbers add up to a multiple of this.
  [[nodiscard]] static std::uint32_t sample_step(const LineBank& bank);
  /// The cells of a plane that the host makes at a time.
  [[nodiscard]] static std::uint32_t host_section(const LineBank& bank);
  /// In a frame.
  [[nodiscard]] static double usable_values(const LineBank& bank);
  [[nodiscard]] static LineFrame summarise(double usable_values, std::span<const TileSums> tiles);
  [[nodiscard]] static Needs needs(const LineBank& bank, const Geometry& geometry);
};

}  // namespace dechirp
