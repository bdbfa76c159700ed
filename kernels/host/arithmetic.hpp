#pragma once

#include <complex>
#include <cstdint>

namespace dechirp {

/// std::norm and std::complex's product guard against overflow and infinities, at several times the cost.
template <class Real>
Real power_of(const std::complex<Real>& z) {
  return z.real() * z.real() + z.imag() * z.imag();
}

template <class Real>
std::complex<Real> times(std::complex<Real> a, std::complex<Real> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// Where a transform of `length` points puts the bin that is number `rising` from the lowest frequency.
constexpr std::uint32_t transform_bin(std::uint32_t rising, std::uint32_t length) {
  return rising < length / 2 ? rising + length - length / 2 : rising - length / 2;
}

/// The frequency of a transform's output, in bins.
constexpr std::int64_t signed_bin(std::uint32_t bin, std::uint32_t length) {
  return bin < length - length / 2 ? std::int64_t{bin} : std::int64_t{bin} - length;
}

}  // namespace dechirp
