#pragma once

#include <span>

#include "pictures/picture.hpp"

// What the pictures of voltages and of spectra share.
namespace dechirp::painting {

inline std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// The bins [first, first + count), where bin k is centred on `origin_hz + k * bin_hz`.
struct Bins {
  double origin_hz = 0;
  double bin_hz = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;

  /// Those of [least, most] that the request touches.
  static Bins within(const PictureRequest& request, double origin_hz, double bin_hz, std::int64_t least,
                     std::int64_t most);
  [[nodiscard]] double frequency_hz(double place) const { return origin_hz + (first + place) * bin_hz; }
};

/// How many samples after its time at the reference a pulse arrives at `hz`.
double delay_samples(const Stream& stream, const PictureRequest& request, double hz);
/// Throws if `values` are more than `most`.
void check_size(double values, std::int64_t most);

/// Gathers spectra, which come in order of time, into a picture's cells.
class Canvas {
 public:
  /// There will be `spectra`, of which the first stands for the time from `start_s` to `start_s + step_s`.
  Canvas(const PictureRequest& request, const Bins& bins, std::int64_t spectra, double start_s, double step_s,
         double frame_s);

  /// One power for each bin, and NaN where it is not known.
  void add(std::span<const float> power);
  [[nodiscard]] double values_per_cell() const { return static_cast<double>(spectra_per_column_ * bins_per_row_); }
  Picture finish();

 private:
  void end_column();

  bool averages_bins_;
  std::int64_t spectra_per_column_;
  std::int64_t bins_per_row_;
  std::int64_t added_ = 0;
  std::vector<float> sums_;
  std::vector<float> counts_;
  Picture picture_;
};

Picture paint_voltages(const Stream& stream, const PictureRequest& request, const RecallSamples& recall);
Picture paint_spectra(const Stream& stream, const PictureRequest& request, const RecallSamples& recall);

}  // namespace dechirp::painting
