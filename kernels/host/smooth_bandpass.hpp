#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/spectra_ring.hpp"
#include "kernels/operations/line_bank.hpp"

namespace dechirp {

/// One frame's bandpass and noise, from which any stretch of its planes is made. The bank and the ring must outlive it.
class BandpassFrame {
 public:
  BandpassFrame(const LineBank& bank, const SpectraRing& spectra);

  /// Threads may take different tiles at the same time, each with its own scratch.
  TileSums measure(std::int64_t first_spectrum, std::uint32_t tile, std::vector<float>& scratch);
  /// Once all tiles are measured: the cells of a row from `first_cell` on, which are zeros outside the band.
  void normalise(std::int64_t first_spectrum, std::uint32_t row, std::uint32_t level, std::int64_t first_cell,
                 std::span<float> cells, std::vector<float>& scratch) const;
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Range {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };
  /// Of one spectrum's tile, over the bandpass. The scale is one over the deviation, or 0 where nothing is searched.
  struct Noise {
    float mean = 0;
    float scale = 0;
  };

  [[nodiscard]] Range range_of(std::uint32_t tile) const;
  [[nodiscard]] const float* powers(std::int64_t spectrum) const { return &spectra_[spectrum][bank_.first_channel]; }
  /// Returns how many values are not missing, in the channels of `own`.
  float average(std::int64_t first_spectrum, Range range, Range own, float* averages) const;
  /// Returns whether the values may be negative.
  bool smooth(Range range, const float* averages);

  const LineBank& bank_;
  const SmoothBandpass& plane_;
  const SpectraRing& spectra_;
  /// A value over the bandpass is (power - level) * gain. The level is NaN where a channel is left out.
  std::vector<float> levels_;
  std::vector<float> gains_;
  /// [tile][row], and for each tile one over the root of the rows that are searched.
  std::vector<Noise> noise_;
  std::vector<float> weights_;
};

}  // namespace dechirp
