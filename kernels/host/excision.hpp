#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/backend.hpp"

namespace dechirp {

/// Excises one frame of one input, for the reference and the SIMD back end alike. The plan must outlive it.
///
///   spectra   limit_impulses on the samples as they were cut
///   filters   note_missing, fade_ends, limit_impulses and noise_share on those; notch on the flattened bins;
///             limit_impulses again, for those that a carrier hid, and follow_level on their samples
///
/// Each adds what it did to the frame's report.
template <class Real>
class Exciser {
 public:
  using Complex = std::complex<Real>;

  explicit Exciser(const BankPlan& bank);

  /// Before the missing samples become zeros.
  void note_missing(std::span<const Complex> samples, const FrameReport& report);
  void fade_ends(std::span<Complex> samples) const;
  /// The share of a young frame's measured levels that is noise, from its samples: 1 unless a pulse swamps it.
  [[nodiscard]] Real noise_share(std::uint64_t frame, std::span<const Complex> samples) const;
  /// The bins are scaled for an unscaled inverse transform.
  void notch(std::span<Complex> spectrum, FrameReport& report);
  void limit_impulses(std::span<Complex> samples, FrameReport& report);
  void follow_level(std::span<Complex> samples, FrameReport& report);

  /// As in BankResults, after `follow_level`.
  [[nodiscard]] std::span<const float> profile() const { return profile_; }
  [[nodiscard]] std::size_t memory_bytes() const {
    return powers_.size() * (2 * sizeof(Real) + 1) + profile_.size() * sizeof(float);
  }

 private:
  const BankPlan& bank_;
  const Excision& plan_;
  /// For each block: whether it has all its samples, its mean power, and that once impulses are limited.
  std::vector<std::uint8_t> is_whole_;
  std::vector<Real> powers_;
  std::vector<Real> limited_;
  std::vector<float> profile_;
  /// The noise of a cell, for samples of power 1; the level that the notches should have left; and the share of the
  /// samples that are independent.
  Real cell_noise_ = 1;
  Real notched_level_ = 1;
  Real independent_share_ = 1;
};

}  // namespace dechirp
