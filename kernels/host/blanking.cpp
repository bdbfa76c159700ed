#include "kernels/host/blanking.hpp"

#include <algorithm>
#include <array>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/sample_ring.hpp"

namespace dechirp {

template <class Real>
ValidSamples<Real>::ValidSamples(std::span<const std::complex<Real>> samples) {
  std::complex<double> sum;
  double power = 0;
  for (const auto& x : samples) {
    if (is_missing(x)) continue;
    ++count;
    sum += x;
    power += power_of(x);
  }
  const double divisor = std::max(count, 1U);
  mean = sum / divisor;
  mean_power = power / divisor;
}

template <class Real>
void mark_stuck_runs(std::span<std::complex<Real>> samples) {
  for (std::size_t first = 0; first + kStuckRun <= samples.size(); first += kStuckRun) {
    const auto run = samples.subspan(first, kStuckRun);
    if (std::ranges::adjacent_find(run, std::not_equal_to{}) == run.end()) std::ranges::fill(run, kMissing<Real>);
  }
}

/// The noise power comes from the mean fourth root of the powers, which impulses hardly move.
template <class Real>
std::uint32_t blank_impulses(std::span<std::complex<Real>> samples, float limit) {
  constexpr double kMeanFourthRoot = 0.9064024771;  // Of noise powers with mean 1: gamma(5 / 4).
  const ValidSamples<Real> valid(samples);
  double roots = 0;
  for (const auto& x : samples) {
    if (!is_missing(x)) roots += std::sqrt(std::sqrt(power_of(x - valid.mean)));
  }
  const double largest = limit * std::pow(roots / (std::max(valid.count, 1U) * kMeanFourthRoot), 4);
  std::uint32_t blanked = 0;
  for (auto& x : samples) {
    if (power_of(x - valid.mean) > largest) {
      x = kMissing<Real>;
      ++blanked;
    }
  }
  return blanked;
}

/// The inverse transform of a run of bins is that frequency channel's time series. A steady carrier makes its power
/// vary too little for noise, and bursts too much. Bins past the last whole channel are left alone.
template <class Real>
std::uint32_t KurtosisBlanker<Real>::operator()(const BankPlan& bank, std::span<std::complex<Real>> spectrum,
                                                std::uint32_t valid_samples) const {
  using Complex = std::complex<Real>;
  const Conditioning& plan = bank.conditioning.value();
  constexpr Real kCount = kKurtosisBins;
  alignas(64) std::array<Complex, kKurtosisBins> bins;
  alignas(64) std::array<Complex, kKurtosisBins> series;
  const std::uint32_t length = spectrum.size();
  std::uint32_t blanked = 0;
  for (std::uint32_t first = plan.edges.front(); first + kKurtosisBins <= plan.edges.back(); first += kKurtosisBins) {
    const auto bin = [&](std::uint32_t i) -> Complex& { return spectrum[transform_bin(first + i, length)]; };
    for (std::uint32_t i = 0; i < kKurtosisBins; ++i) bins[i] = bin(i) / static_cast<Real>(length);
    channel_inverse_(bins.data(), series.data());
    Real sum = 0;
    for (const Complex z : series) sum += power_of(z);
    if (sum == 0) continue;
    Real squared_shares = 0;
    for (const Complex z : series) squared_shares += (power_of(z) / sum) * (power_of(z) / sum);
    const Real kurtosis = (kCount + 1) / (kCount - 1) * (kCount * squared_shares - 1);
    // Noise that is present for part of the frame is that much more bursty.
    const Real expected = 2 * static_cast<Real>(length) / valid_samples - 1;
    const bool is_steady = kurtosis < kKurtosisLow * expected;
    const auto is_carrier = [&](Complex z) { return power_of(z) * kCount > kCarrierShare * sum; };
    const bool blanks = bank.excision ? is_steady && std::ranges::any_of(bins, is_carrier)
                                      : is_steady || kurtosis > kKurtosisHigh * expected;
    if (!blanks) continue;
    for (std::uint32_t i = 0; i < kKurtosisBins; ++i) bin(i) = kMissing<Real>;
    blanked += kKurtosisBins;
  }
  return blanked;
}

template struct ValidSamples<double>;
template void mark_stuck_runs(std::span<std::complex<float>>);
template void mark_stuck_runs(std::span<std::complex<double>>);
template std::uint32_t blank_impulses(std::span<std::complex<float>>, float);
template std::uint32_t blank_impulses(std::span<std::complex<double>>, float);
template class KurtosisBlanker<float>;
template class KurtosisBlanker<double>;

}  // namespace dechirp
