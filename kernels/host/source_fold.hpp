#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/host/harmonics.hpp"
#include "kernels/host/period_sieve.hpp"
#include "kernels/host/whitening.hpp"

namespace dechirp {

/// One look's series, a trial at a time, for a close look at single frequencies. Time 0 is the look's middle. What it
/// is given must outlive it.
class SourceFolder {
 public:
  /// Finds the extent of the look from that trial.
  SourceFolder(const PeriodBank& bank, const PartReader& read, std::uint32_t trial, PeriodLook& look);

  [[nodiscard]] std::uint32_t cells() const { return look_.end - look_.first; }
  [[nodiscard]] std::size_t bins() const { return points_ / 2 + 1; }
  /// Of the series as the search cleaned it. It lasts until the next call.
  std::span<const Iq> whitened(std::uint32_t trial);
  /// Measures a source against the noise that is left without it, and draws it. Its frequency stays within the limits.
  void finish(FoldedSource& source, const HarmonicFolder::Mask& others, double least, double most);

 private:
  /// The look's cells of a sum of parts.
  void read_cleaned(std::span<const StoredPart> parts, float limit, std::vector<float>& cleaned);
  void transform(std::span<const float> series, AlignedVector<Iq>& spectrum);
  /// `series` is spoilt.
  AlignedVector<Iq> whiten_without(std::vector<float>& series, double frequency);
  void draw(FoldedSource& source, AlignedVector<Iq> spectrum, const HarmonicFolder::Mask& others);

  const PeriodBank& bank_;
  const PartReader& read_;
  const PeriodLook& look_;
  std::vector<float> raw_;
  std::uint32_t points_;
  RealFft fft_;
  Whitener whitener_;
  AlignedVector<float> padded_;
  std::optional<std::uint32_t> trial_;
  std::vector<float> cleaned_;
  AlignedVector<Iq> spectrum_;
};

}  // namespace dechirp
