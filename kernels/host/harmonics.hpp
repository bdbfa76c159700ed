#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/host/fft.hpp"
#include "signal/iq.hpp"

namespace dechirp {

/// The best boxcar of a profile. See FoldedSource.
struct PulseFit {
  double frequency = 0;
  double sigma = 0;
  double duty = 0;
  double phase = 0;
  double broadness = 0;
};

/// Folds a series in the Fourier domain: a profile's harmonics are its whitened spectrum at the multiples of the
/// frequency. That loses nothing to bins of phase, and lets another source's lines be left out.
class HarmonicFolder {
 public:
  /// Says whether a bin is to be left out.
  using Mask = std::function<bool(std::size_t bin)>;

  /// The spectrum is of `cells` around time 0, padded to twice that or more. It must outlive the folder.
  HarmonicFolder(std::span<const Iq> spectrum, std::uint32_t cells, Mask mask);

  /// Beyond half a turn a cell these go by the alias.
  [[nodiscard]] double bin_of(double frequency) const;
  [[nodiscard]] bool is_masked(double frequency) const;
  /// 0 where it is masked.
  [[nodiscard]] Iq amplitude(double frequency) const;

  [[nodiscard]] PulseFit fit(double frequency);
  /// The best within about a turn over the series, and within those limits.
  [[nodiscard]] PulseFit refine(double frequency, double least = 0, double most = 0.5);

 private:
  [[nodiscard]] std::uint32_t harmonic_count(double frequency) const;

  std::span<const Iq> spectrum_;
  double cells_;
  Mask mask_;
  RealFft fft_;
  AlignedVector<Iq> harmonics_;
  AlignedVector<float> profile_;
};

}  // namespace dechirp
