#pragma once

#include <array>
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
  /// Of the series with its outliers tamed, as in the search, or else with them as they are. It lasts until another
  /// trial's is asked for.
  std::span<const Iq> whitened(std::uint32_t trial, bool tames = true);
  [[nodiscard]] bool holds(std::uint32_t trial) const { return versions_[1].trial == trial; }
  /// Whether its pulses may show one by one, and so have been tamed with the impulses.
  [[nodiscard]] bool may_be_tamed(const PulseFit& fit) const;
  /// Measures a source against the noise that is left without it, and draws it. Its frequency stays within the limits.
  void finish(FoldedSource& source, const HarmonicFolder::Mask& others, double least, double most);

 private:
  struct Version {
    std::optional<std::uint32_t> trial;
    /// The look's cells, and their transform.
    std::vector<float> cleaned;
    AlignedVector<Iq> spectrum;
    /// Empty until it is asked for.
    AlignedVector<Iq> whitened;
  };

  Version& load(std::uint32_t trial, bool tames);
  void transform(std::span<const float> series, AlignedVector<Iq>& spectrum);
  AlignedVector<Iq> whiten_without(const Version& version, double frequency);
  void draw(FoldedSource& source, AlignedVector<Iq> spectrum, const HarmonicFolder::Mask& others);

  const PeriodBank& bank_;
  const PartReader& read_;
  const PeriodLook& look_;
  std::vector<float> raw_;
  std::uint32_t points_;
  RealFft fft_;
  Whitener whitener_;
  AlignedVector<float> padded_;
  /// Untamed and tamed.
  std::array<Version, 2> versions_;
};

}  // namespace dechirp
