#include "searches/range_doppler/map_publisher.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "searches/range_doppler/ordered_cfar.hpp"

namespace dechirp::range_doppler {

double MapPublisher::noise_of(std::span<const float> powers) {
  constexpr std::size_t kSampledCells = 8192;
  // A step with no factor in common with the bins visits them all.
  std::size_t step = powers.size() / kSampledCells + 1;
  while (std::gcd<std::size_t>(step, radar_.keys.sweeps) > 1) ++step;
  sample_.clear();
  for (std::size_t i = 0; i < powers.size(); i += step) sample_.push_back(powers[i]);
  const auto middle = sample_.begin() + (std::ssize(sample_) - 1) / 2;
  std::ranges::nth_element(sample_, middle);
  const OrderedCfar cfar{plan_.cell_powers(), static_cast<std::uint32_t>(sample_.size())};
  return *middle > 0 ? *middle / cfar.level() : 1;
}

void MapPublisher::add(std::int64_t span, std::span<const float> powers) {
  const std::uint32_t bins = radar_.keys.sweeps;
  const std::size_t rows = plan_.trials.size();
  if (span / settings_.average != first_span_ / settings_.average) flush();
  if (maps_++ == 0) {
    first_span_ = span;
    sums_.assign(rows * bins, 0);
  }
  powers = powers.subspan(std::size_t{radar_.first_column} * bins, rows * bins);
  const auto scale = static_cast<float>(settings_.normalize ? 1 / noise_of(powers) : 1);
  for (std::size_t row = 0; row < rows; ++row) {
    const float* const column = &powers[(radar_.step_s > 0 ? row : rows - 1 - row) * bins];
    for (std::uint32_t rising = 0; rising < bins; ++rising) {
      const std::uint32_t bin = transform_bin(rising, bins);
      sums_[row * bins + rising] += scale * column[radar_.doppler_sign > 0 || bin == 0 ? bin : bins - bin];
    }
  }
  if ((span + 1) % settings_.average == 0) flush();
}

void MapPublisher::flush() {
  if (maps_ == 0) return;
  for (float& sum : sums_) sum /= static_cast<float>(maps_);
  maps_ = 0;
  const std::int64_t hop = plan_.bank.hop * plan_.decimation();
  const std::int64_t index = plan_.span_start(first_span_) * plan_.decimation() + hop / 2;
  const double bin_hz = radar_.keys.doppler_bin_hz();
  const std::uint32_t below_zero = radar_.keys.sweeps / 2;
  const double center_hz = context_.center_frequency_hz;
  context_.sink.on_power({.search = plan_.settings.name,
                          .epoch = context_.epoch,
                          .index = index,
                          .trials = plan_.trials,
                          .labels = {},
                          .axis = FrequencyAxis{center_hz - below_zero * bin_hz, bin_hz, hop * settings_.average},
                          .power = sums_,
                          .time_ns = context_.timeline.time_ns(index),
                          .sample_rate_hz = context_.timeline.sample_rate_hz(),
                          .center_frequency_hz = center_hz});
}

}  // namespace dechirp::range_doppler
