#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/operations/chain.hpp"
#include "kernels/operations/clean_blocks.hpp"
#include "signal/iq.hpp"

namespace dechirp {

/// Cuts the clean samples into windows that lie end to end, and dechirps each at one rate, rising and falling.
struct ChirpRate {
  static constexpr int kFractionBits = 16;

  /// In turns a sample, each sample.
  double rate = 0;
  /// From one window to the next, in samples and kFractionBits of fraction.
  std::int64_t step = 0;
  /// Of the transform: a power of two, to which a window is padded with zeros.
  std::uint32_t length = 0;
  /// Earlier windows that its folds read.
  std::uint32_t past_windows = 0;

  [[nodiscard]] std::uint32_t window_samples() const { return step >> kFractionBits; }
  /// The position after a window's last sample, and the fraction of a sample that was rounded off that.
  [[nodiscard]] std::int64_t window_end(std::int64_t window) const;
  [[nodiscard]] std::uint32_t window_fraction(std::int64_t window) const;
  /// The first window whose last sample is at or after a position.
  [[nodiscard]] std::int64_t first_window(std::int64_t position) const;
  /// The most windows that end in that many samples.
  [[nodiscard]] std::uint32_t most_windows(double samples) const;
  /// Makes a rising chirp a tone, at its frequency in the window's middle. Its conjugate does so to a falling one.
  [[nodiscard]] std::vector<Iq> factor() const;
};

/// Adds the cells on a train of kChirps chirps, each `period` windows long. As a chirp starts anywhere, it has a piece
/// in one more window than that.
///
///   frequency |     /    /    /      sum(window, bin) = the sum over chirps c and pieces p of
///             |   /|   /|   /|                          cell(window - c period - p, bin -+ shifts[p])
///             +---|----|----|---- windows
struct Fold {
  static constexpr std::uint32_t kChirps = 8;

  /// Its place among the rates.
  std::uint32_t rate = 0;
  std::uint32_t period = 1;
  std::vector<std::uint32_t> shifts{};
  /// Of its sums on noise, and the least that makes a peak.
  float mean = 0;
  float threshold = 0;

  [[nodiscard]] std::uint32_t least_sum(float leniency) const;
};

/// The first of the largest sums in a group of bins. Mirrored in cl/chirp_fold.cl.
struct FoldPeak {
  /// The window's number, modulo 2^32.
  std::uint32_t window;
  std::uint32_t bin;
  std::uint32_t sum;
  std::uint16_t fold;
  std::uint16_t falls;
};

/// Finds trains of equal chirps at any frequency, and returns the clean spectra too, in which to examine them:
///
///   frames -> clean -> dechirp windows -> cells -> fold -> peaks
///
/// A cell is a bin's power over the local noise (CFAR), in whole steps up to kLargestCell. That limit lets no few
/// strong cells make a peak. The noise is the largest geometric mean of the bin's group and the two beside it, which a
/// tone hardly raises and a chirp of another rate does.
struct ChirpFold final : Chain {
  static constexpr std::uint32_t kGroupBins = 64;
  static constexpr std::uint32_t kLargestCell = 15;
  /// The mean power of noise, over that geometric mean.
  static constexpr float kMeanOverGeometric = 1.51F;
  /// Under this a group is silent, and its cells are `silent_cell`.
  static constexpr float kSilence = 1e-30F;

  BlockCleaning cleaning{};
  std::vector<ChirpRate> rates{};
  std::vector<Fold> folds{};
  std::uint32_t inputs = 1;
  /// In units of the noise.
  float cell_step = 1;
  std::uint8_t silent_cell = 0;
  /// Frames of spectra that whoever reads the results keeps.
  std::uint32_t kept_frames = 0;

  /// What a power is multiplied by, after division by the geometric mean.
  [[nodiscard]] float cell_gain() const { return 1 / (kMeanOverGeometric * cell_step); }
  /// The most peaks that a frame returns.
  [[nodiscard]] std::uint32_t frame_peaks() const { return cleaning.hop() / 16; }
  /// The clean samples of one input, as a power of two, and one rate's rows of cells, that a job can read.
  [[nodiscard]] std::size_t ring_samples(double max_frames) const;
  [[nodiscard]] std::uint32_t ring_rows(const ChirpRate& rate, double max_frames) const;

  [[nodiscard]] std::vector<Needs> operations(const Geometry& geometry) const override;
  [[nodiscard]] const char* method() const override { return "folded chirps"; }
  [[nodiscard]] double work_per_frame() const override;
  [[nodiscard]] const char* work_unit() const override { return "dechirped points"; }
  [[nodiscard]] std::unique_ptr<HostChain> on_host(const HostChainSetup& setup) const override;
  [[nodiscard]] float test_leniency() const override { return 1.6F; }
  void digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const override;
};

struct FoldResults : ChainResults {
  /// [frame][input][block][bin] and [frame][input][floor], in the transform's order. See BlockCleaning.
  std::span<const Iq> spectra{};
  std::span<const float> floors{};
  /// For each frame, those of the windows that end in it, in any order.
  std::vector<std::span<const FoldPeak>> peaks{};

  /// From [frame][input].
  void set_shares(std::span<const FrameShares> of_inputs, std::uint32_t inputs);
};

/// A float's bits rise with its logarithm, so their mean gives the geometric mean to within 6%, at no cost.
inline float geometric_mean(std::span<const float> powers) {
  std::uint64_t bits = 0;
  for (const float power : powers) bits += std::bit_cast<std::uint32_t>(power);
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits / powers.size()));
}

}  // namespace dechirp
