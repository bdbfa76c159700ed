#pragma once

#include <cstdint>
#include <vector>

namespace dechirp {

/// Takes impulses, carriers and masked frequencies out of a frame of voltages, by a short-time Fourier transform. Each
/// frame and each input is cleaned by itself, and whatever is left keeps the input's units.
///
///   frame    |-- lead --|----------------- hop -----------------|-- lead --|
///   blocks       |---- 0 ----|---- 2 ----| ...             |--- 64 ----|
///                      |---- 1 ----| ...             |--- 63 ----|
///
/// 1. A sample becomes 0 if it is missing, or if both it and its run have `impulse_ratio` times the mean power on the
///    run's louder side. A side is the quieter of the runs kNearRuns and kFarRuns away.
/// 2. Each block is windowed and transformed.
/// 3. A bin's level is the geometric mean of its powers, in the quarter of the frame where that is least, so that only
///    what is steady counts. Its floor is the median level within kMedianReach bins, over kMedianLevel.
/// 4. A bin with kCarrierRatio times its floor is multiplied by floor / level, the weight that a matched filter gives
///    to noise that loud.
/// 5. The blocks are transformed back, windowed again and added up, which gives the hop's clean samples.
struct BlockCleaning {
  static constexpr std::uint32_t kRunSamples = 16;
  static constexpr std::uint32_t kNearRuns = 3;
  static constexpr std::uint32_t kFarRuns = 8;
  static constexpr std::uint32_t kQuarterBlocks = 16;
  static constexpr std::uint32_t kHopBlocks = 4 * kQuarterBlocks;
  static constexpr std::uint32_t kFrameBlocks = kHopBlocks + 1;
  static constexpr std::uint32_t kMedianReach = 20;
  /// Of noise with a power of 1.
  static constexpr float kMedianLevel = 0.405F;
  static constexpr float kCarrierRatio = 2;
  /// The floor is reported at every bin that is a multiple of this.
  static constexpr std::uint32_t kFloorBins = 16;

  enum Treatment : std::uint8_t { masked, kept, notched_if_loud };

  /// Of a block: a power of two, and at least 64.
  std::uint32_t length = 0;
  /// 0 blanks nothing.
  float impulse_ratio = 0;
  /// For each bin, in the transform's order.
  std::vector<std::uint8_t> treatments{};

  [[nodiscard]] std::uint32_t hop() const { return kHopBlocks * length / 2; }
  [[nodiscard]] std::uint32_t lead() const { return length / 2 + kFarRuns * kRunSamples; }
  [[nodiscard]] std::uint32_t frame_samples() const { return hop() + 2 * lead(); }
  [[nodiscard]] std::uint32_t frame_bins() const { return kFrameBlocks * length; }
  [[nodiscard]] std::uint32_t frame_floors() const { return length / kFloorBins; }
};

/// Vorbis' window, whose squares add up to a constant at half overlap and whose sidelobes fall fast. It is scaled so
/// that white noise has the same power in a bin as in a sample.
std::vector<float> overlap_add_window(std::uint32_t length);

}  // namespace dechirp
