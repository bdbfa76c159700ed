#include "scan/waterfall.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/host/arithmetic.hpp"
#include "scan/spectra.hpp"

namespace dechirp::scan {

Waterfall::Waterfall(double samples)
    : bins_(std::bit_floor(static_cast<std::size_t>(std::clamp(std::sqrt(samples), 16.0, 512.0)))),
      column_samples_(bins_ / 2.0) {}

void Waterfall::add(std::span<const Iq> samples, double position) {
  Periodogram periodogram(bins_);
  for (std::size_t first = 0; first + bins_ <= samples.size(); first += bins_ / 2) {
    const double time = position + first + bins_ / 4.0;
    while (time >= kMostColumns * column_samples_) halve();
    const auto column = static_cast<std::size_t>(time / column_samples_);
    spectra_.resize(std::max(spectra_.size(), column + 1));
    sums_.resize(spectra_.size() * bins_);
    const std::span<const float> powers = periodogram(&samples[first]);
    for (std::size_t bin = 0; bin < bins_; ++bin) sums_[column * bins_ + bin] += powers[transform_bin(bin, bins_)];
    ++spectra_[column];
  }
}

void Waterfall::halve() {
  const std::size_t half = (columns() + 1) / 2;
  spectra_.resize(2 * half);
  sums_.resize(2 * half * bins_);
  for (std::size_t column = 0; column < half; ++column) {
    spectra_[column] = spectra_[2 * column] + spectra_[2 * column + 1];
    for (std::size_t bin = 0; bin < bins_; ++bin) {
      sums_[column * bins_ + bin] = sums_[2 * column * bins_ + bin] + sums_[(2 * column + 1) * bins_ + bin];
    }
  }
  spectra_.resize(half);
  sums_.resize(half * bins_);
  column_samples_ *= 2;
}

}  // namespace dechirp::scan
