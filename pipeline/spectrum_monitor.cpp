#include "pipeline/spectrum_monitor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace dechirp {
namespace {

constexpr double kMostMonitoredSpectra = 128;
constexpr double kMostMonitoredValues = 1U << 18U;
/// Spectra so wide and so fast that one in each interval would pass this get longer intervals.
constexpr double kMostMonitoredValuesPerS = 1U << 25U;
constexpr std::array kMonitoredTrials{0.0};

template <class T, std::size_t Parts>
float monitored_power(const std::byte* value) {
  std::array<T, Parts> parts{};
  std::memcpy(parts.data(), value, sizeof parts);
  if constexpr (Parts == 1) return parts[0];
  constexpr float kZero = std::is_unsigned_v<T> ? kU8Zero : 0;
  return std::norm(Iq(parts.front() - kZero, parts.back() - kZero));
}

}  // namespace

void SpectrumMonitor::want(bool wanted) {
  wanted_ = wanted && stream_.spectra;
  if (!wanted_) open_.reset();
}

SpectrumMonitor::Shape SpectrumMonitor::shape_for(const OutputSettings& output) const {
  const std::uint32_t count = stream_.spectra.value().count;
  const double values = static_cast<double>(count) * stream_.channels;
  const double least_step = std::ceil(stream_.sample_rate_hz * values / kMostMonitoredValuesPerS);
  const double step =
      std::clamp(std::max(std::round(output.spectrum_interval_s * stream_.sample_rate_hz), least_step), 1.0, 1e11);
  const double averaged = std::clamp(std::floor(kMostMonitoredValues / values), 1.0, kMostMonitoredSpectra);
  return {std::llround(step), std::llround(std::ceil(step / averaged)),
          (count + output.spectrum_length - 1) / output.spectrum_length};
}

void SpectrumMonitor::add(const Stretch& stretch, const std::byte* samples, const OutputSettings& output) {
  if (!wanted_) return;
  const Shape shape = shape_for(output);
  if (open_ && (shape != shape_ || open_->epoch != stretch.epoch.number)) flush();
  shape_ = shape;
  for (std::int64_t from = stretch.index; from < stretch.end();) {
    const std::int64_t start = from - from % shape.step;
    const std::int64_t end = start + shape.step;
    if (open_ && open_->index < start) flush();
    const std::int64_t first = start + (from - start + shape.stride - 1) / shape.stride * shape.stride;
    for (std::int64_t index = first; index < std::min(end, stretch.end()); index += shape.stride) {
      if (!open_) begin(stretch, index);
      add_spectrum(samples + (index - stretch.index) * stream_.sample_bytes());
    }
    if (end <= stretch.end()) flush();
    from = end;
  }
}

void SpectrumMonitor::begin(const Stretch& stretch, std::int64_t index) {
  const FrequencyChannels& channels = stream_.spectra.value();
  const double width_hz = std::abs(channels.step_hz);
  const double lowest_hz = channels.frequency_hz(channels.step_hz < 0 ? channels.count - 1 : 0);
  const auto joined = static_cast<double>(shape_.channels);
  open_ = {.search = "",
           .epoch = stretch.epoch.number,
           .index = index,
           .trials = kMonitoredTrials,
           .labels = {},
           .axis = FrequencyAxis{lowest_hz + width_hz * (joined - 1) / 2, width_hz * joined, shape_.step},
           .power = {},
           .time_ns = stretch.stamp ? stretch.stamp->time_at(index, stream_.sample_rate_hz) : std::nullopt,
           .sample_rate_hz = stream_.sample_rate_hz,
           .center_frequency_hz = stream_.center_frequency_hz};
  sums_.assign((channels.count + shape_.channels - 1) / shape_.channels, 0);
  counts_.assign(sums_.size(), 0);
}

template <class T, std::size_t Parts>
void SpectrumMonitor::add_spectrum_of(const std::byte* values) {
  constexpr std::size_t kValueBytes = sizeof(T) * Parts;
  const FrequencyChannels& channels = stream_.spectra.value();
  for (std::uint32_t input = 0; input < stream_.channels; ++input, values += channels.count * kValueBytes) {
    for (std::size_t bin = 0; bin < sums_.size(); ++bin) {
      const std::size_t below = bin * shape_.channels;
      const std::size_t width = std::min(shape_.channels, channels.count - below);
      const std::size_t first = channels.step_hz < 0 ? channels.count - below - width : below;
      double sum = 0;
      std::uint32_t count = 0;
      for (std::size_t channel = first; channel < first + width; ++channel) {
        const float power = monitored_power<T, Parts>(values + channel * kValueBytes);
        if (std::is_floating_point_v<T> && !std::isfinite(power)) continue;
        sum += power;
        ++count;
      }
      sums_[bin] += sum;
      counts_[bin] += count;
    }
  }
}

void SpectrumMonitor::add_spectrum(const std::byte* values) {
  const auto add_as = [&]<class T>(T) {
    stream_.format.is_complex ? add_spectrum_of<T, 2>(values) : add_spectrum_of<T, 1>(values);
  };
  switch (stream_.format.component) {
    case Component::f32:
      return add_as(float{});
    case Component::i16:
      return add_as(std::int16_t{});
    case Component::i8:
      return add_as(std::int8_t{});
    case Component::u8:
      return add_as(std::uint8_t{});
  }
}

void SpectrumMonitor::flush() {
  if (!open_) return;
  means_.resize(sums_.size());
  for (std::size_t bin = 0; bin < sums_.size(); ++bin) {
    means_[bin] = static_cast<float>(sums_[bin] / std::max(counts_[bin], 1U));
  }
  open_->power = means_;
  sink_.on_spectrum(*open_);
  open_.reset();
}

}  // namespace dechirp
