#include "io/cutouts/pulse_planes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace dechirp {
namespace {

constexpr auto kSteps = static_cast<std::int64_t>(kCutoutSize);
/// Channels that are turned from [spectrum][channel] together: a cache line of them.
constexpr std::size_t kTileChannels = 16;

/// Of one channel. The sums are about its first value, since powers may vary by a millionth of their mean.
struct ChannelLevel {
  double first = 0;
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(float value) {
    if (count++ == 0) first = value;
    sum += value - first;
    squares += (value - first) * (value - first);
  }
  [[nodiscard]] float mean() const { return count == 0 ? 0 : static_cast<float>(first + sum / count); }
  [[nodiscard]] float gain() const {
    const double variance = count == 0 ? 0 : (squares - sum * sum / count) / count;
    return variance > 0 ? static_cast<float>(1 / std::sqrt(variance)) : 0;
  }
};

float median_of(std::span<const float> values) {
  std::vector<float> sorted(values.begin(), values.end());
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  return *middle;
}

void standardise(std::span<float> plane) {
  ChannelLevel level;
  for (const float value : plane) level.add(value);
  const float median = median_of(plane);
  const float gain = level.gain();
  for (float& value : plane) value = (value - median) * gain;
}

class PlaneMaker {
 public:
  PlaneMaker(std::int64_t center, std::span<const double> sweep, const Cutout& cutout)
      : sweep_(sweep),
        masked_(cutout.masked),
        step_(std::max<std::int64_t>(cutout.width / 2, 1)),
        start_(center - step_ / 2 - kSteps / 2 * step_),
        levels_(sweep.size()) {}

  /// The spectra that the pictures need of a channel. Those of the last channel include all the others'.
  [[nodiscard]] std::int64_t first(std::size_t channel) const { return std::min(start_, start_at(channel, 2)); }
  [[nodiscard]] std::int64_t end(std::size_t channel) const {
    return std::max(start_, start_at(channel, 2)) + kSteps * step_;
  }

  void measure(std::int64_t from, std::span<const float> values) {
    for_each_value(from, values, 0, sweep_.size(), [&](std::size_t channel, std::int64_t /*time*/, float value) {
      if (std::isfinite(value) && masked_[channel] == 0) levels_[channel].add(value);
    });
  }

  void add(std::int64_t from, std::span<const float> values) {
    const std::size_t row = values.size() / sweep_.size() + 1;
    for (std::size_t low = 0; low < sweep_.size(); low += kTileChannels) {
      const std::size_t count = std::min(kTileChannels, sweep_.size() - low);
      std::array<float, kTileChannels> means{};
      std::array<float, kTileChannels> gains{};
      for (std::size_t i = 0; i < count; ++i) {
        means.at(i) = levels_[low + i].mean();
        gains.at(i) = levels_[low + i].gain();
      }
      sums_.assign(count * row, 0);
      for_each_value(from, values, low, low + count, [&](std::size_t channel, std::int64_t time, float value) {
        const std::size_t i = channel - low;
        if (std::isfinite(value)) sums_[i * row + time + 1] = (value - means[i]) * gains[i];
      });
      for (std::size_t i = 0; i < count; ++i) {
        if (gains.at(i) > 0) add_channel(low + i, from, std::span(sums_).subspan(i * row, row));
      }
    }
  }

  void finish(Cutout& cutout) {
    std::array<float, kCutoutSize> variances{};
    for (std::size_t channel = 0; channel < sweep_.size(); ++channel) {
      if (levels_[channel].gain() == 0) continue;
      for_each_band(channel, [&](std::size_t band, float share) { variances.at(band) += share * share; });
    }
    cutout.frequency_time.assign(kCutoutSize * kCutoutSize, 0);
    for (std::size_t band = 0; band < kCutoutSize; ++band) {
      if (variances.at(band) == 0) continue;
      const std::span<const float> series = std::span(bands_).subspan(band * kCutoutSize, kCutoutSize);
      const float median = median_of(series);
      for (std::size_t time = 0; time < kCutoutSize; ++time)
        cutout.frequency_time[time * kCutoutSize + band] = (series[time] - median) / std::sqrt(variances.at(band));
    }
    cutout.dm_time = trials_;
    standardise(cutout.frequency_time);
    standardise(cutout.dm_time);
  }

 private:
  /// Where the first step lies in a channel, at this multiple of the pulse's DM.
  [[nodiscard]] std::int64_t start_at(std::size_t channel, double times_dm) const {
    return start_ + std::llround(times_dm * sweep_[channel]);
  }

  /// Visits what the pictures need of the channels [low, high). `time` counts from `from`.
  template <class Visit>
  void for_each_value(std::int64_t from, std::span<const float> values, std::size_t low, std::size_t high,
                      Visit visit) const {
    const std::size_t channels = sweep_.size();
    const auto count = static_cast<std::int64_t>(values.size() / channels);
    for (; low < high; low += kTileChannels) {
      const std::size_t last = std::min(low + kTileChannels, high) - 1;
      const std::int64_t end_time = std::min(end(last) - from, count);
      for (std::int64_t time = std::max<std::int64_t>(first(last) - from, 0); time < end_time; ++time) {
        for (std::size_t channel = low; channel <= last; ++channel)
          visit(channel, time, values[time * channels + channel]);
      }
    }
  }

  /// The rows of the picture that a channel overlaps, and by how much.
  template <class Visit>
  void for_each_band(std::size_t channel, Visit visit) const {
    const std::size_t channels = sweep_.size();
    const std::size_t low = channel * kCutoutSize;
    for (std::size_t band = low / channels; band * channels < low + kCutoutSize; ++band) {
      const std::size_t overlap = std::min((band + 1) * channels, low + kCutoutSize) - std::max(band * channels, low);
      visit(band, static_cast<float>(overlap) / kCutoutSize);
    }
  }

  /// `sums` holds a zero, and then the channel's values from spectrum `from` on.
  void add_channel(std::size_t channel, std::int64_t from, std::span<float> sums) {
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    for_each_band(channel, [&](std::size_t band, float share) {
      add_steps(sums, start_at(channel, 1) - from, share, &bands_[band * kCutoutSize]);
    });
    for (std::size_t trial = 0; trial < kCutoutSize; ++trial) {
      const double times_dm = 2 * static_cast<double>(trial) / (kCutoutSize - 1);
      add_steps(sums, start_at(channel, times_dm) - from, 1, &trials_[trial * kCutoutSize]);
    }
  }

  /// Adds to each step of `series` what the running `sums` hold of it. The first step begins at `start` in them.
  void add_steps(std::span<const float> sums, std::int64_t start, float weight, float* series) const {
    const std::int64_t count = std::ssize(sums) - 1;
    if (start >= count || start + kSteps * step_ <= 0) return;
    const std::int64_t first_step = std::max<std::int64_t>(-start, 0) / step_;
    const std::int64_t last_step = std::min((count - 1 - start) / step_, kSteps - 1);
    float before = sums[std::max<std::int64_t>(start + first_step * step_, 0)];
    for (std::int64_t step = first_step; step <= last_step; ++step) {
      const float after = sums[std::min(start + (step + 1) * step_, count)];
      series[step] += weight * (after - before);
      before = after;
    }
  }

  std::span<const double> sweep_;
  std::span<const std::uint8_t> masked_;
  /// In spectra: the length of a step in time, and where the first begins in the highest channel.
  std::int64_t step_;
  std::int64_t start_;
  std::vector<ChannelLevel> levels_;
  std::vector<float> sums_;
  /// [frequency][time] and [DM][time].
  std::vector<float> bands_ = std::vector<float>(kCutoutSize * kCutoutSize);
  std::vector<float> trials_ = bands_;
};

}  // namespace

void fill_planes(const RecordedSpectra& spectra, std::int64_t center, std::span<const double> sweep, Cutout& cutout) {
  PlaneMaker maker(center, sweep, cutout);
  const std::int64_t first = maker.first(sweep.size() - 1);
  const std::int64_t end = maker.end(sweep.size() - 1);
  spectra.read(first, end, [&](std::int64_t from, std::span<const float> values) { maker.measure(from, values); });
  spectra.read(first, end, [&](std::int64_t from, std::span<const float> values) { maker.add(from, values); });
  maker.finish(cutout);
}

}  // namespace dechirp
