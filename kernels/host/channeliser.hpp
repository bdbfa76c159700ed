#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/host/fft.hpp"
#include "kernels/host/sample_ring.hpp"
#include "kernels/host/spectra_ring.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp {

/// Neighbouring channels are kept in tiles of this many. A tile's block is their real parts, then their imaginary ones.
inline constexpr std::size_t kTileChannels = 16;
inline constexpr std::size_t kTileFloats = 2 * kTileChannels;

/// Adds to powers[i][channel] the power of the sum over j of taps[j] * blocks[i + j], for `count` outputs, which it may
/// round up to a multiple of kBranchTapGroup.
using FilterTile = void (*)(const float* blocks, std::span<const float> taps, std::size_t count, float* powers);

/// A bank's channeliser on the host. A job is two steps, whose tasks threads may run at the same time. The plan and the
/// rings of input must outlive it.
template <class Real>
class HostChanneliser {
 public:
  static constexpr std::size_t kSteps = 2;

  /// Without a faster `filter` it uses a plain one.
  HostChanneliser(const BackendPlan& plan, std::size_t bank, std::span<const SampleRing<Real>> input,
                  std::size_t threads = 1, FilterTile filter = nullptr);

  /// While the job before may still be running.
  void accept(std::size_t slot, const Job& job) { work_[slot] = cursor_.advance(plan_, job, bank_); }
  [[nodiscard]] std::size_t task_count(std::size_t slot, std::size_t step) const;
  void run_task(std::size_t slot, std::size_t step, std::size_t task);

  /// One for each branch.
  [[nodiscard]] std::vector<const SpectraRing*> spectra() const;
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  using Complex = std::complex<Real>;

  struct Scratch {
    /// [coarse channel][point], and one transform's bins.
    AlignedVector<Complex> folded;
    AlignedVector<Complex> bins;
  };

  /// A unit of the first step is one block of one polarisation, in a group of coarse channels.
  [[nodiscard]] std::size_t units(const ChannelWork& work) const { return work.blocks * inputs_ * groups_; }
  void make_block(const ChannelWork& work, std::size_t unit, Scratch& scratch);
  void fold_band(std::int64_t block, std::size_t input, Complex* folded) const;
  void fold_coarse(std::int64_t block, std::size_t first_value, std::size_t values, Complex* folded) const;
  void store(const Complex* bins, std::uint32_t coarse, std::size_t input, std::size_t row);
  void detect(const ChannelWork& work, std::size_t tile, std::size_t branch);
  void hold_blocks(const ChannelWork& work, std::size_t tile);
  [[nodiscard]] float* blocks_of(std::size_t tile, std::size_t input) const {
    return blocks_.data() + (tile * inputs_ + input) * rows_ * kTileFloats;
  }

  const Channeliser& plan_;
  std::size_t bank_;
  std::span<const SampleRing<Real>> input_;
  FilterTile filter_;
  std::size_t inputs_;
  std::size_t tiles_;
  std::size_t group_size_;
  std::size_t groups_;
  /// Of one coarse channel in `folded`, which keeps each aligned.
  std::size_t pitch_;
  std::size_t rows_;
  std::vector<float> prototype_;
  Fft<Real> fft_;
  /// For each branch, [tile][tap].
  std::vector<std::vector<float>> filters_;
  /// [tile][input][block], from the first block that the job's first output reads.
  ZeroedFloats blocks_;
  std::vector<Scratch> scratch_;
  std::vector<SpectraRing> spectra_;
  BlockCursor cursor_;
  std::array<ChannelWork, Backend::kSlots> work_;
};

}  // namespace dechirp
