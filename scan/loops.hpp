#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "signal/iq.hpp"

// The scan's inner loops, compiled once for each instruction set.
namespace dechirp::scan {

/// The phase at sample n is `turns + n (frequency + n rate / 2)`.
struct Oscillator {
  double turns = 0;
  double frequency = 0;
  double rate = 0;

  [[nodiscard]] Oscillator after(double samples) const {
    return {turns + samples * (frequency + samples * rate / 2), frequency + samples * rate, rate};
  }
};

/// out[n] = in[n] exp(-2 pi i phase(n)). They may be the same, and lie anywhere.
void mix(std::span<const Iq> in, Oscillator oscillator, Iq* out);

/// A power in 16 bits. It grows by kLevelsToKnee up to a knee, and by as much for each doubling from there, so that a
/// line which only crosses something strong loses to one that follows it.
using Level = std::int16_t;
inline constexpr int kLevelsToKnee = 64;
/// The most levels in a vector.
inline constexpr std::size_t kLevelLanes = 32;

/// `powers` is aligned, and a multiple of 16.
void compress(std::span<const float> powers, float knee, Level most, Level* levels);

/// A frame is four groups of pieces, and the next frame starts one group on. Four lines through it share the sums
/// within the groups.
inline constexpr std::size_t kFrameGroups = 4;
inline constexpr std::size_t kSharedLines = 4;

/// The brightest line so far in a frame.
struct BrightLine {
  Level sum = 0;
  /// Where it is at the frame's middle, in half bins, and how many bins it moves in the frame.
  std::int32_t place = 0;
  float slope = 0;
};

struct LineTile {
  /// [piece][half bin], at the tile's first half bin. Each row is readable for `line_reach` to either side.
  const Level* rows = nullptr;
  std::size_t stride = 0;
  std::size_t group_pieces = 0;
  /// A multiple of kLevelLanes.
  std::size_t width = 0;
  /// The lines move by this many bins in a frame, and by -1.5 to 1.5 more.
  int slope = 0;
  /// Room for kFrameGroups rows of `width + 2 line_reach`.
  Level* scratch = nullptr;
};

constexpr std::size_t line_reach(int slope) { return (slope < 0 ? -slope : slope) + 4 + kLevelLanes; }

/// Sums the levels along the tile's lines, and puts any that is brighter in each frame's place.
void sum_lines(const LineTile& tile, std::span<BrightLine> frames);

}  // namespace dechirp::scan
