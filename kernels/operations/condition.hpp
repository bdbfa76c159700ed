#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "kernels/operations/needs.hpp"

namespace dechirp {

/// Conditioning counts a run of this many equal samples, at a multiple of it in the frame, as missing: the receiver is
/// muted or stuck, and says nothing of its noise.
inline constexpr std::uint32_t kStuckRun = 32;
/// The noise estimate remembers this many frames.
inline constexpr std::uint32_t kNoiseFrames = 32;
inline constexpr std::uint32_t kMaxSegments = 128;
/// Spectral kurtosis is taken over frequency channels of this many bins, and noise falls outside each limit 0.13% of
/// the time.
inline constexpr std::uint32_t kKurtosisBins = 128;
inline constexpr float kKurtosisLow = 0.614F;
inline constexpr float kKurtosisHigh = 1.766F;
/// A carrier that passes the lower limit has this share of its channel's power in one bin, and a chirp has less.
inline constexpr float kCarrierShare = 0.22F;

/// Bins are counted in rising frequency here: bin b is the transform's output (b + length - length / 2) % length.
struct Conditioning {
  bool remove_dc = true;
  /// Blanks samples whose power exceeds this many times the frame's noise power; 0 is off.
  float impulse_limit = 0;
  bool blank_kurtosis = false;
  /// 1 for each bin that is searched, 0 for a masked one.
  std::vector<std::uint8_t> usable{};
  /// The noise is measured in segments of nearly equal size; segment s is the bins [edges[s], edges[s + 1]).
  /// No bin outside them is usable.
  std::vector<std::uint32_t> edges{};
  /// The relative standard deviation of one segment's level in one frame of noise.
  float segment_sigma = 0;
  /// How much of a frame is new to the estimate, given the overlap: at most 1.
  float frame_novelty = 1;
  /// The bandpass at a segment comes from this many segments to either side, which is under half of all; 0 gives one
  /// level to the whole band.
  std::uint32_t flatten_reach = 0;
  /// For filters, what noise of unit level in each segment adds to a cell's mean. Empty where rows are spectra.
  std::vector<float> segment_share{};

  [[nodiscard]] std::uint32_t segments() const { return static_cast<std::uint32_t>(edges.size()) - 1; }
  /// What noise of unit level gives a cell.
  [[nodiscard]] float total_share() const {
    return segment_share.empty() ? 1 : std::accumulate(segment_share.begin(), segment_share.end(), 0.0F);
  }
  [[nodiscard]] static Needs needs(const Geometry& geometry);
  bool operator==(const Conditioning&) const = default;
};

}  // namespace dechirp
