#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernels/host/harmonics.hpp"

namespace dechirp {

/// Which bins of a whitened spectrum belong to the sources that have been found. Those are numbered from 1.
class ClaimedLines {
 public:
  /// Of a series of so many cells.
  ClaimedLines(std::size_t bins, std::uint32_t cells) : cells_(cells), owners_(bins), amplitudes_(bins) {}

  /// Takes the harmonics that a pulse so wide has, and any higher one or alias that shows, each with its skirts. They
  /// may `wander` by that share of their frequency. A bin stays with its first owner.
  void claim(const HarmonicFolder& folder, std::span<const Iq> spectrum, const PulseFit& fit, double wander,
             std::size_t owner);

  /// 0 if it has none.
  [[nodiscard]] std::size_t owner(std::size_t bin) const { return owners_[bin]; }
  /// What the search saw in a bin that has an owner; else 0.
  [[nodiscard]] float amplitude(std::size_t bin) const { return amplitudes_[bin]; }
  /// The bin and the power of the strongest in a range that has no owner.
  [[nodiscard]] std::pair<std::int64_t, float> strongest(std::span<const Iq> spectrum, double from, double to) const;

 private:
  double cells_;
  std::vector<std::uint8_t> owners_;
  std::vector<float> amplitudes_;
};

}  // namespace dechirp
