#include "pictures/picture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dechirp/error.hpp"
#include "pictures/painting.hpp"
#include "signal/delay_law.hpp"

namespace dechirp {

double FrequencyPath::frequency_hz(double time_s) const {
  if (period_s > 0) time_s -= period_s * std::floor((time_s - points.front().time_s) / period_s);
  const auto after = std::ranges::upper_bound(points.begin() + 1, points.end() - 1, time_s, {}, &TrackPoint::time_s);
  const TrackPoint& before = *(after - 1);
  const double share = (time_s - before.time_s) / (after->time_s - before.time_s);
  return before.frequency_hz + share * (after->frequency_hz - before.frequency_hz);
}

Picture draw_picture(const Stream& stream, const PictureRequest& request, const RecallSamples& recall) {
  if (request.dm && (!request.path.empty() || request.low_hz < 1 || request.reference_hz < 1)) {
    throw InputError("A DM needs frequencies on the sky, above 0 Hz, and no path.");
  }
  return (stream.spectra ? painting::paint_spectra : painting::paint_voltages)(stream, request, recall);
}

namespace painting {

Bins Bins::within(const PictureRequest& request, double origin_hz, double bin_hz, std::int64_t least,
                  std::int64_t most) {
  const double first = std::max<double>(std::round((request.low_hz - origin_hz) / bin_hz), least);
  const double last = std::min<double>(std::round((request.high_hz - origin_hz) / bin_hz), most);
  if (first > last) throw InputError("Those frequencies are outside the input's band.");
  return {origin_hz, bin_hz, std::llround(first), std::llround(last - first) + 1};
}

double delay_samples(const Stream& stream, const PictureRequest& request, double hz) {
  if (!request.dm) return 0;
  return dm_delay_s(*request.dm, std::max(hz, request.low_hz), request.reference_hz) * stream.sample_rate_hz;
}

void check_size(double values, std::int64_t most) {
  if (values <= static_cast<double>(most)) return;
  throw InputError(fmt::format("That picture needs {:.0f} values, and the limit is {}. Ask for less.", values, most));
}

Canvas::Canvas(const PictureRequest& request, const Bins& bins, std::int64_t spectra, double start_s, double step_s,
               double frame_s)
    : averages_bins_(request.dm.has_value()),
      spectra_per_column_(divide_up(spectra, request.columns)),
      bins_per_row_(divide_up(bins.count, request.rows)),
      sums_(bins.count),
      counts_(bins.count),
      picture_{.start_s = start_s,
               .low_hz = bins.frequency_hz(-0.5),
               .column_s = step_s * spectra_per_column_,
               .row_hz = bins.bin_hz * bins_per_row_,
               .frame_s = frame_s,
               .rows = divide_up(bins.count, bins_per_row_)} {}

void Canvas::add(std::span<const float> power) {
  for (std::size_t bin = 0; bin < sums_.size(); ++bin) {
    if (!std::isfinite(power[bin])) continue;
    sums_[bin] += power[bin];
    ++counts_[bin];
  }
  if (++added_ == spectra_per_column_) end_column();
}

void Canvas::end_column() {
  for (std::int64_t first = 0; first < std::ssize(sums_); first += bins_per_row_) {
    float sum = 0;
    float count = 0;
    float peak = NAN;
    for (std::int64_t bin = first; bin < std::min<std::int64_t>(first + bins_per_row_, std::ssize(sums_)); ++bin) {
      if (counts_[bin] > 0) peak = std::fmax(peak, sums_[bin] / counts_[bin]);
      sum += std::exchange(sums_[bin], 0.0F);
      count += std::exchange(counts_[bin], 0.0F);
    }
    picture_.power.push_back(averages_bins_ && count > 0 ? sum / count : peak);
  }
  added_ = 0;
}

Picture Canvas::finish() {
  if (added_ > 0) end_column();
  return std::move(picture_);
}

}  // namespace painting
}  // namespace dechirp
