#pragma once

#include <span>
#include <vector>

#include "kernels/host/fft.hpp"
#include "kernels/operations/chain.hpp"
#include "kernels/operations/clean_blocks.hpp"
#include "signal/iq.hpp"

namespace dechirp {

/// BlockCleaning on the host, for one thread.
class BlockCleaner {
 public:
  /// The plan must outlive it.
  explicit BlockCleaner(const BlockCleaning& plan);

  /// Room for a frame, which `clean` may be given.
  std::span<Iq> spare() { return samples_; }
  /// Writes the frame's spectra, which must be aligned, and its floors.
  FrameShares clean(const Iq* frame, Iq* spectra, float* floors);
  /// The hop's samples, times 2, as the last `clean` left them.
  [[nodiscard]] std::span<const Iq> cleaned() const { return {&samples_[plan_.length / 2], plan_.hop()}; }
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  /// These three return shares of the hop.
  float take_present(const Iq* frame);
  float blank_impulses();
  float choose_gains(float* floors);
  void measure_levels(const Iq* spectra);
  void add_blocks(Iq* spectra);

  const BlockCleaning& plan_;
  Fft<float> forward_;
  Fft<float> inverse_;
  std::vector<float> window_;
  std::vector<Iq> samples_;
  AlignedVector<Iq> block_;
  std::vector<float> run_powers_;
  /// With kMedianReach more at each end, where the bins wrap around.
  std::vector<float> levels_;
  /// See `geometric_mean`.
  std::vector<std::uint32_t> mean_bits_;
  std::vector<float> gains_;
};

}  // namespace dechirp
