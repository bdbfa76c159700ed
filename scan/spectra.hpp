#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/host/fft.hpp"
#include "signal/iq.hpp"

namespace dechirp::scan {

using Samples = AlignedVector<Iq>;

/// The unscaled transform of `values`, whose number is a power of two.
void fourier(const Samples& values, Samples& transformed, Direction direction = Direction::forward);

/// Reorders `values`, of which there is at least one.
float quantile(std::span<float> values, double share);
/// The mean power of noise, from the median of its `powers`, which it reorders.
float noise_of(std::span<float> powers);

/// Power spectra through a Hann window, in the transform's order. White noise has its own power in each bin.
class Periodogram {
 public:
  /// The noise that a bin takes in, in bins.
  static constexpr double kNoiseBins = 1.5;

  explicit Periodogram(std::size_t length);
  /// The result lasts until the next call.
  std::span<const float> operator()(const Iq* frame);

 private:
  std::vector<float> window_;
  Samples frame_;
  Samples spectrum_;
  std::vector<float> powers_;
};

/// The complex samples, at half the rate, that hold the positive frequencies of `real` centred on zero.
Samples analytic(std::span<const Iq> real);

/// Whether the spectrum is its own mirror image, as when the two channels of a sound are taken for I and Q.
bool is_mirrored(std::span<const Iq> samples);

}  // namespace dechirp::scan
