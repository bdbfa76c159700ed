#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "signal/iq.hpp"

namespace dechirp::scan {

/// Power against time and frequency, for a picture. Its columns double in length as the recording grows.
class Waterfall {
 public:
  static constexpr std::size_t kMostColumns = 2048;

  /// For a recording of about so many samples.
  explicit Waterfall(double samples);

  /// Adds samples that start at `position`.
  void add(std::span<const Iq> samples, double position);

  [[nodiscard]] std::size_t bins() const { return bins_; }
  [[nodiscard]] std::size_t columns() const { return spectra_.size(); }
  [[nodiscard]] double column_samples() const { return column_samples_; }
  /// From the lowest frequency; 0 in a gap.
  [[nodiscard]] double power(std::size_t column, std::size_t bin) const {
    return spectra_[column] > 0 ? sums_[column * bins_ + bin] / spectra_[column] : 0;
  }

 private:
  void halve();

  std::size_t bins_;
  double column_samples_;
  /// [column][bin], and how many spectra each column holds.
  std::vector<double> sums_;
  std::vector<std::int64_t> spectra_;
};

}  // namespace dechirp::scan
