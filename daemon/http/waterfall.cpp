#include "daemon/http/waterfall.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dechirp::http {

std::optional<WaterfallRow> WaterfallReducer::add(const PowerArray& spectrum) {
  const auto& axis = std::get<FrequencyAxis>(spectrum.axis);
  const double rate_hz = spectrum.sample_rate_hz;
  const std::int64_t step = std::max<std::int64_t>(axis.index_step, 1);
  const std::int64_t row_samples = step * std::max(std::llround(kShortWaterfallRowS * rate_hz / step), 1LL);
  const std::int64_t start = spectrum.index - spectrum.index % row_samples;
  const std::size_t size = spectrum.power.size();
  const std::size_t group = (size + kMaxWaterfallBins - 1) / kMaxWaterfallBins;
  const std::size_t bins = (size + group - 1) / group;

  if (row_.epoch != spectrum.epoch || row_.time_s != start / rate_hz || row_.power.size() != bins) {
    row_ = {.epoch = spectrum.epoch,
            .time_s = start / rate_hz,
            .duration_s = row_samples / rate_hz,
            .center_frequency_hz = spectrum.center_frequency_hz,
            .first_frequency_hz = axis.first_frequency_hz + axis.bin_hz * (group - 1) / 2,
            .bin_hz = axis.bin_hz * group,
            .power = std::vector<float>(bins)};
    if (spectrum.time_ns) row_.time_ns = *spectrum.time_ns - std::llround((spectrum.index - start) * 1e9 / rate_hz);
  }
  for (std::size_t bin = 0, i = 0; bin < bins; ++bin) {
    // In this order, std::max passes over NaN.
    float peak = row_.power[bin];
    for (const std::size_t end = std::min(i + group, size); i < end; ++i) peak = std::max(peak, spectrum.power[i]);
    row_.power[bin] = peak;
  }
  if (spectrum.index + step < start + row_samples) return std::nullopt;
  return std::exchange(row_, {});
}

}  // namespace dechirp::http
