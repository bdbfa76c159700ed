#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kernels/simd/row_transform.hpp"
#include "scan/crew.hpp"
#include "scan/loops.hpp"
#include "scan/sweep.hpp"

namespace dechirp::scan {

/// Screens frames of one length for chirps of every rate that stays in the band. A frame is cut into pieces, which need
/// few rates each, and their powers are summed along lines. docs/scan.md has the arithmetic.
class Rung {
 public:
  Rung(std::size_t length, double effort);

  [[nodiscard]] std::size_t length() const { return length_; }
  /// How many cells a nominee may be from its chirp's frequency.
  [[nodiscard]] std::size_t reach() const { return std::max(pieces_, std::min<std::size_t>(length_ / 8, 32)); }
  /// The frames and lines that are worth a closer look, brightest first. The noise in `samples` is white, of power 1.
  [[nodiscard]] std::vector<Sweep> nominate(std::span<const Iq> samples, const Crew& crew) const;

 private:
  class Worker;
  /// The pieces as the transform reads them.
  [[nodiscard]] AlignedVector<Iq> arrange(std::span<const Iq> samples, std::size_t count) const;
  /// `brightest` is [zone][frame].
  [[nodiscard]] std::vector<Sweep> local_maxima(std::span<const Sweep> brightest) const;

  std::size_t length_;
  std::size_t pieces_;
  std::size_t piece_samples_;
  /// The band is cut into these, and each may nominate a line.
  std::size_t zones_;
  /// In bins of a piece, from one end of a frame to the other.
  int most_drift_;
  /// The pieces' own rates are numbered from -this to this.
  int most_piece_rate_;
  Level bar_;
  std::unique_ptr<simd::RowTransform> transform_;
  /// Of each arranged point, in samples from its piece's middle.
  AlignedVector<double> times_;
};

/// A rung for each power of two, longest first.
std::vector<Rung> make_ladder(double effort);

/// The matched SNR at which 9 in 10 chirps are found, of any length: see bench/scan.py.
double sensitivity_db(double effort);

/// The least SNR at which a sweep of so many cells is believed in white noise. Longer sweeps have more rates to try.
inline double least_snr(double cells) { return 36 + std::log(std::max(cells, kLeastChirpCells)); }

}  // namespace dechirp::scan
