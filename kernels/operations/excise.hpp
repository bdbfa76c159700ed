#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/operations/needs.hpp"

// Excision turns down whatever in a frame stands out and cannot be the signal sought, however strong that is:
//
//   an impulse   fills the band, and is briefer than the signal       limit_impulses
//   a carrier    or a burst is narrower than the signal               notch          filters only
//   a step       in gain reaches an end of the frame, as no whole     follow_level   filters only
//                signal does
//
// Each looks at one frame alone, and leaves it as it is where chance explains it. kernels/host/excision.cpp defines
// them.
namespace dechirp {

/// Time is cut into blocks of this many samples.
inline constexpr std::uint32_t kBlockSamples = 32;
/// An impulse is this many times as strong as three quarters of the blocks around it.
inline constexpr float kImpulseRatio = 3;
/// Neighbouring samples of a carrier or a chirp are more correlated than this, and those of wideband noise less.
inline constexpr float kNarrowbandCorrelation = 0.7F;

/// A segment of the band is notched if it is this many deviations over the noise, and more than this many times what
/// the signal that the frame may hold gives it. So are `kNotchReach` segments to either side, taken together.
inline constexpr float kNotchSigmas = 4.5F;
inline constexpr float kSpeckleMargin = 10;
inline constexpr std::uint32_t kNotchReach = 3;
/// A periodic search notches nothing where all that stands out adds less than this share to its noise. That gains
/// little, and would draw each signal's noise anew. The vetoes deal with what such weak carriers cause.
inline constexpr float kLeastNotchedShare = 0.1F;
/// A segment is in the signal's band if it has this much of its strongest segment.
inline constexpr float kInBandShare = 0.25F;

/// No whole signal reaches into this many blocks at either end of a series' frame.
inline constexpr std::uint32_t kEdgeBlocks = 4;
/// In deviations: the ends of a frame that differ by a step, and a level that differs from the noise estimate.
inline constexpr float kStepSigmas = 3.5F;
inline constexpr float kLevelSigmas = 4;
/// Noise that fills more of the band than this is less correlated than a chirp.
inline constexpr float kWidebandShare = 0.45F;
/// A level under this share of the loudest block may be that signal's ringing. It then counts as no more than this many
/// times what the notches should have left.
inline constexpr float kRingingShare = 0.02F;
inline constexpr float kNotchedLevelMargin = 1.2F;
/// In this many frames at an epoch's start, a pulse could pass for the bandpass. It would if the frame, through a Hann
/// window, is this many times as loud as the quietest of this many pieces.
inline constexpr std::uint32_t kYoungFrames = 4;
inline constexpr float kSwampedRatio = 1.25F;
inline constexpr std::uint32_t kFramePieces = 16;
/// A frame's profile has up to this many parts, of whole blocks.
inline constexpr std::uint32_t kProfileParts = 128;

constexpr std::uint32_t blocks_in(std::uint32_t length) { return length / kBlockSamples; }
constexpr std::uint32_t blocks_in_part(std::uint32_t length) {
  return std::max(1U, (blocks_in(length) + kProfileParts - 1) / kProfileParts);
}

struct Excision {
  /// A block is compared with this many to either side, which is even; 0 leaves impulses alone.
  std::uint32_t impulse_reach = 0;
  /// Whether the noise estimate follows a sudden fall of a spectrum's whole band, as it does a rise.
  bool follows_falls = false;

  /// For filters. The samples at each end of a frame that are faded, at most a block. Cut off sharply, a carrier would
  /// leak across the whole band.
  std::uint32_t fade_samples = 0;
  /// The most that a signal gives each segment, as a share of its strongest; and the segments' usable
  /// bins. Both are empty where nothing is notched and no level is followed.
  std::vector<float> signal_shape{};
  std::vector<float> segment_bins{};
  /// Every signal is stronger in this many segments than in the middle one of its band.
  std::uint32_t signal_segments = 0;
  /// The parts of a series' profile that one signal can touch.
  std::uint32_t signal_parts = 0;

  [[nodiscard]] bool notches() const { return !signal_shape.empty(); }
  /// Of the noise's energy in a frame of that length.
  [[nodiscard]] float unfaded_share(std::uint32_t length) const { return 1 - 1.25F * fade_samples / length; }
  [[nodiscard]] static Needs needs(const Geometry& geometry);
  bool operator==(const Excision&) const = default;
};

}  // namespace dechirp
