#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "kernels/host/fft.hpp"
#include "kernels/plan.hpp"

// The tests that mark some of a frame's samples or bins as missing.
namespace dechirp {

/// Of the samples that are not missing.
template <class Real>
struct ValidSamples {
  explicit ValidSamples(std::span<const std::complex<Real>> samples);

  std::uint32_t count = 0;
  std::complex<Real> mean;
  double mean_power = 0;
};

template <class Real>
void mark_stuck_runs(std::span<std::complex<Real>> samples);

/// Returns how many had more than `limit` times the frame's noise power.
template <class Real>
std::uint32_t blank_impulses(std::span<std::complex<Real>> samples, float limit);

/// Blanks the channels of a spectrum whose spectral kurtosis is not that of noise. With excision, which sees to bursts
/// and spares signals, it blanks only steady carriers.
template <class Real>
class KurtosisBlanker {
 public:
  /// Returns how many bins it blanked.
  std::uint32_t operator()(const BankPlan& bank, std::span<std::complex<Real>> spectrum,
                           std::uint32_t valid_samples) const;

 private:
  Fft<Real> channel_inverse_{kKurtosisBins, Direction::inverse};
};

}  // namespace dechirp
