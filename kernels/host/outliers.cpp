#include "kernels/host/outliers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/host/widest_vectors.hpp"

namespace dechirp {
namespace {

using RobustValues = std::array<float, kRobustBlock>;

/// The value with that many below it. Counting has no branches, so it is quicker than selection.
DECHIRP_WIDEST_VECTORS float value_of_rank(const RobustValues& values, std::int32_t rank) {
  std::array<std::int32_t, kRobustBlock> below{};
  for (const float other : values) {
    for (std::size_t i = 0; i < kRobustBlock; ++i) below[i] += other < values[i] ? 1 : 0;
  }
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  float found = kLowest;
#pragma omp simd reduction(max : found)
  for (std::size_t i = 0; i < kRobustBlock; ++i) {
    const float value = values[i];
    const float candidate = below[i] <= rank ? value : kLowest;
    found = candidate > found ? candidate : found;
  }
  return found;
}

/// Of the terms whose distance is within reach.
float mean_within(const RobustValues& terms, const RobustValues& distances, float reach) {
  float sum = 0;
  float count = 0;
  for (std::size_t i = 0; i < kRobustBlock; ++i) {
    sum += distances[i] <= reach ? terms[i] : 0.0F;
    count += distances[i] <= reach ? 1.0F : 0.0F;
  }
  return sum / count;
}

/// Sixteen bits that look random.
std::uint32_t scrambled(std::uint32_t number) {
  const std::uint32_t mixed = number * 0x9E3779B9U;
  return (mixed ^ mixed >> 15U) * 0x85EBCA6BU >> 16U;
}

/// Blocks are up to `unevenness` values short. Returns the deviation of the finest scale, or 0.
float clean_scale(std::span<float> values, std::uint32_t levels, float limit, std::uint32_t unevenness) {
  std::vector<std::size_t> edges{0};
  while (edges.back() < values.size())
    edges.push_back(std::min(edges.back() + kRobustBlock - scrambled(edges.size()) % (unevenness + 1), values.size()));
  const std::size_t blocks = edges.size() - 1;
  const auto block = [&](std::size_t b) { return values.subspan(edges[b], edges[b + 1] - edges[b]); };
  std::vector<float> centres(blocks);
  std::vector<float> spreads(blocks);
  for (std::size_t b = 0; b < blocks; ++b) {
    const RobustCentre robust = robust_centre(block(b));
    centres[b] = robust.centre;
    spreads[b] = robust.spread;
  }
  const float deviation = trimmed_mean(spreads, kSpreadCut);
  std::vector<float> slower(blocks);
  if (levels > 1) clean_scale(slower = centres, levels - 1, limit, unevenness);
  const bool tames = deviation > 0 && limit < kNoLimit;
  for (std::size_t b = 0; b < blocks; ++b) {
    const float quiet = tames ? kLoudBlock * deviation / std::max(spreads[b], kLoudBlock * deviation) : 0;
    const float scale = tames ? quiet * quiet / deviation : 0;
    for (float& value : block(b)) {
      const float rest = value - centres[b];
      value = slower[b] + (tames ? deviation * tamed(rest * scale, limit) : rest);
    }
  }
  return deviation;
}

void clean_scales(std::span<float> series, std::uint32_t levels, float limit, std::uint32_t unevenness) {
  const float deviation = clean_scale(series, levels, limit, unevenness);
  const float scale = deviation > 0 ? 1 / deviation : 1;
  for (float& value : series) value = std::isnan(value) ? 0.0F : value * scale;
}

/// Of one value from each of kRobustBlock equal stretches. Their places must not repeat, or they would make a period.
RobustCentre sampled_centre(const float* values, std::size_t stride, std::uint32_t cells, std::uint32_t seed) {
  const std::uint32_t stretch = cells / kRobustBlock;
  RobustValues sample{};
  for (std::uint32_t i = 0; i < kRobustBlock; ++i)
    sample[i] = values[(i * stretch + scrambled(seed + i) % stretch) * stride];
  return robust_centre(sample);
}

void average_spectra(const PeriodBank& bank, const SpectraRing& spectra, std::int64_t first, float* cells) {
  const std::size_t channels = bank.lines.channels;
  std::span<const float> rest;
  for (std::uint32_t cell = 0; cell < bank.lines.cells; ++cell, cells += channels) {
    float* __restrict sums = cells;
    std::fill_n(sums, channels, 0.0F);
    for (std::uint32_t s = 0; s < bank.average; ++s, ++first) {
      if (rest.empty()) rest = spectra.from(first);
      const float* __restrict powers = &rest[bank.lines.first_channel];
      rest = rest.subspan(spectra.channels());
      for (std::size_t c = 0; c < channels; ++c) sums[c] += powers[c];
    }
    for (std::size_t c = 0; c < channels; ++c) sums[c] *= 1.0F / static_cast<float>(bank.average);
  }
}

/// The centres and spreads of one frame's channels. A channel that is left alone has a scale of 0.
struct ChannelScales {
  std::vector<float> centres;
  std::vector<float> spreads;
  std::vector<float> scales;
  float count = 0;

  /// Clips or tames a spectrum's outliers, and returns its mean in deviations.
  float limit(float* __restrict powers) const {
    const std::size_t channels = centres.size();
    std::int32_t outliers = 0;
    for (std::size_t c = 0; c < channels; ++c)
      outliers += std::abs((powers[c] - centres[c]) * scales[c]) > kChannelLimit;
    const bool is_impulse = static_cast<float>(outliers) > kImpulseShare * count;
    for (std::size_t c = 0; outliers > 0 && c < channels; ++c) {
      const float z = (powers[c] - centres[c]) * scales[c];
      if (!(std::abs(z) > kChannelLimit)) continue;
      powers[c] = centres[c] + spreads[c] * (is_impulse ? tamed(z, kChannelLimit) : std::copysign(kChannelLimit, z));
    }
    std::array<float, 8> sums{};
    const auto add = [&](std::size_t c, float& sum) {
      const float z = (powers[c] - centres[c]) * scales[c];
      sum += std::isnan(z) ? 0.0F : z;
    };
    std::size_t c = 0;
    for (; c + sums.size() <= channels; c += sums.size()) {
      for (std::size_t i = 0; i < sums.size(); ++i) add(c + i, sums[i]);
    }
    for (; c < channels; ++c) add(c, sums[0]);
    float total = 0;
    for (const float sum : sums) total += sum;
    return total / std::max(count, 1.0F);
  }
};

}  // namespace

RobustCentre robust_centre(std::span<const float> values) {
  constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();
  RobustValues all;
  all.fill(kMissing);
  std::ranges::copy(values, all.begin());
  const auto count = static_cast<std::int32_t>(std::ranges::count_if(all, [](float one) { return !std::isnan(one); }));
  if (count == 0) return {kMissing};
  const float median = value_of_rank(all, count / 2);
  RobustValues distances;
  for (std::size_t i = 0; i < kRobustBlock; ++i) distances[i] = std::abs(all[i] -= median);
  const float spread =
      mean_within(distances, distances, value_of_rank(distances, (3 * count - 1) / 4)) / kTrimmedDistance;
  return {median + mean_within(all, distances, kSeriesLimit * spread),
          2 * count >= static_cast<std::int32_t>(kRobustBlock) ? spread : 0};
}

float trimmed_mean(std::span<const float> values, float cut) {
  const auto mean_of = [&](float limit, auto term) {
    float sum = 0;
    float count = 0;
#pragma omp simd reduction(+ : sum, count)
    for (std::size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): the pragma needs an index.
      const float value = values[i];
      const bool counts = value > 0 && value < limit;
      sum += counts ? term(value) : 0.0F;
      count += counts ? 1.0F : 0.0F;
    }
    return sum / std::max(count, 1.0F);
  };
  float mean = std::exp(mean_of(std::numeric_limits<float>::max(), [](float value) { return std::log(value); }));
  for (int round = 0; round < kTrimRounds; ++round) mean = mean_of(cut * mean, [](float value) { return value; });
  return mean;
}

void clean_series(std::span<float> series, std::uint32_t levels, float limit) {
  clean_scales(series, levels, limit, 0);
}

void clean_series_unevenly(std::span<float> series, std::uint32_t levels, float limit) {
  clean_scales(series, levels, limit, kRobustBlock / 3);
}

/// Where a spectrum's mean is an outlier, the excess is taken out of every channel. That is the zero-DM filter, which
/// leaves a dispersed pulse its shape. It would cost a faint one much of its S/N, so other spectra are spared.
float make_cells(const PeriodBank& bank, const SpectraRing& spectra, std::int64_t first_spectrum, float* cells) {
  average_spectra(bank, spectra, first_spectrum, cells);
  if (!bank.excises || !bank.has_planes()) return 0;
  const LineBank& lines = bank.lines;
  const auto seed = static_cast<std::uint32_t>(first_spectrum);
  ChannelScales channels;
  for (std::uint32_t c = 0; c < lines.channels; ++c) {
    const RobustCentre robust = sampled_centre(cells + c, lines.channels, lines.cells, seed);
    const bool counts = lines.usable[c] != 0 && robust.spread > 0;
    channels.centres.push_back(robust.centre);
    channels.spreads.push_back(counts ? robust.spread : 0);
    channels.scales.push_back(counts ? 1 / robust.spread : 0);
    channels.count += counts;
  }
  std::vector<float> means(lines.cells);
  for (std::size_t cell = 0; cell < lines.cells; ++cell) means[cell] = channels.limit(cells + cell * lines.channels);
  const RobustCentre common = sampled_centre(means.data(), 1, lines.cells, seed);
  float impulses = 0;
  for (std::size_t cell = 0; common.spread > 0 && cell < lines.cells; ++cell) {
    const float z = (means[cell] - common.centre) / common.spread;
    if (!(std::abs(z) > kCommonLimit)) continue;
    ++impulses;
    const float excess = (z - tamed(z, kCommonLimit)) * common.spread;
    for (std::size_t c = 0; c < lines.channels; ++c) cells[cell * lines.channels + c] -= excess * channels.spreads[c];
  }
  return impulses / static_cast<float>(lines.cells);
}

}  // namespace dechirp
