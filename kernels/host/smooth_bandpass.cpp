#include "kernels/host/smooth_bandpass.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "kernels/host/widest_vectors.hpp"

namespace dechirp {
namespace {

constexpr float kNoValue = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNoPart = -kInfinity;
/// The medians of a tile read this many averages beyond each of its ends.
constexpr std::uint32_t kAverageHalo = kMedianReach + 1;

/// Those that are not used must be infinite.
using MedianValues = std::array<float, kPatches>;
static_assert(kPatches > 2 * kMedianReach);

/// The largest that has no more than half below it. Counting has no branches to mispredict, as sorting has.
float median_of(const MedianValues& values, std::size_t count) {
  std::array<std::int32_t, kPatches> lower{};
  for (std::size_t i = 0; i < values.size(); ++i) {
#pragma GCC unroll 32
    for (std::size_t other = 0; other < kPatches; ++other) lower[i] += values[other] < values[i] ? 1 : 0;
  }
  MedianValues low;
  for (std::size_t i = 0; i < low.size(); ++i)
    low[i] = lower[i] <= static_cast<std::int32_t>(count / 2) ? values[i] : -kInfinity;
#pragma GCC unroll 5
  for (std::size_t half = low.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) low[i] = std::max(low[i], low[i + half]);
  }
  return low.front();
}

/// It takes values in pairs about the centre, so that a slope does not bias it beside a mask.
template <class Function>
float median_around(Function value_at) {
  MedianValues values{value_at(0)};
  if (std::isnan(values[0])) return kNoValue;
  std::size_t count = 1;
  for (int apart = 1; apart <= static_cast<int>(kMedianReach); ++apart) {
    values[count] = value_at(-apart);
    values[count + 1] = value_at(apart);
    if (!std::isnan(values[count] + values[count + 1])) count += 2;
  }
  std::fill(values.begin() + count, values.end(), kInfinity);
  return median_of(values, count);
}

struct BandpassProbe {
  float channel = 0;
  float median = 0;
  /// The median size of the second differences, which no slope adds to.
  float roughness = 0;
};

/// By least squares, from polynomials that are orthogonal over the probes.
class ProbeParabola {
 public:
  explicit ProbeParabola(std::span<const BandpassProbe> probes) {
    const auto mean = [&](auto term) {
      double sum = 0;
      for (const BandpassProbe& probe : probes) sum += term(probe.channel - centre_, probe.median - level_);
      return static_cast<float>(sum / static_cast<double>(probes.size()));
    };
    centre_ = mean([](float x, float) { return x; });
    level_ = mean([](float, float y) { return y; });
    square_ = mean([](float x, float) { return x * x; });
    tilt_ = mean([](float x, float) { return x * x * x; }) / square_;
    slope_ = mean([](float x, float y) { return x * y; }) / square_;
    curve_ =
        mean([&](float x, float y) { return bend(x) * y; }) / mean([&](float x, float) { return bend(x) * bend(x); });
  }
  [[nodiscard]] float at(float channel) const {
    return level_ + slope_ * (channel - centre_) + curve_ * bend(channel - centre_);
  }

 private:
  [[nodiscard]] float bend(float x) const { return x * (x - tilt_) - square_; }

  float centre_ = 0;
  float level_ = 0;
  float square_ = 0;
  float tilt_ = 0;
  float slope_ = 0;
  float curve_ = 0;
};

/// A few probes that stand far above the rest are on broad signals, unless they are at an end, where a step may be.
std::optional<ProbeParabola> fit_probes(std::span<BandpassProbe> probes, float roughness, bool is_signed) {
  // Powers are divided by the bandpass, where a rough median would do more harm than a misfit.
  const float allowed = kLargestMisfit * (is_signed ? 1 : 1 + roughness * roughness);
  for (std::uint32_t dropped = 0; dropped <= kBroadProbes && probes.size() >= kLeastProbes; ++dropped) {
    const ProbeParabola parabola(probes);
    float misfit = 0;
    float highest = 0;
    std::size_t odd = 0;
    for (std::size_t i = 0; i < probes.size(); ++i) {
      const float error =
          (probes[i].median - parabola.at(probes[i].channel)) / (is_signed ? 1 : probes[i].median) / roughness;
      misfit += error * error;
      if (error > highest) odd = i;
      highest = std::max(highest, error);
    }
    if (misfit <= allowed * static_cast<float>(probes.size() - 3)) return parabola;
    if (highest < kBroadProbeHeight || odd == 0 || odd + 1 == probes.size()) break;
    std::shift_left(probes.begin() + odd, probes.end(), 1);
    probes = probes.first(probes.size() - 1);
  }
  return std::nullopt;
}

/// Adds in lanes, which the compiler may not do by itself.
template <class Function>
float sum_in_lanes(std::size_t count, Function term) {
  std::array<float, 8> lanes{};
  std::size_t i = 0;
  for (; i + lanes.size() <= count; i += lanes.size()) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += term(i + lane);
  }
  for (; i < count; ++i) lanes[0] += term(i);
  return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

float or_zero(float value) { return std::isnan(value) ? 0 : value; }

struct Patch {
  std::span<const float> values{};
  float count = 0;
  float mean = 0;
  float variance = 0;
};

Patch measure_patch(std::span<const float> values) {
  Patch patch{values, sum_in_lanes(values.size(), [&](std::size_t i) { return std::isnan(values[i]) ? 0.0F : 1.0F; })};
  if (patch.count == 0) return patch;
  patch.mean = sum_in_lanes(values.size(), [&](std::size_t i) { return or_zero(values[i]); }) / patch.count;
  const auto square = [&](std::size_t i) { return or_zero((values[i] - patch.mean) * (values[i] - patch.mean)); };
  patch.variance = sum_in_lanes(values.size(), square) / patch.count;
  return patch;
}

/// Sets the count of each patch that is unlike the others to 0.
void drop_odd_patches(std::span<Patch> patches) {
  MedianValues means;
  means.fill(kInfinity);
  MedianValues variances = means;
  std::size_t votes = 0;
  for (const Patch& patch : patches) {
    if (2 * patch.count < kPatchChannels || !(patch.variance > 0)) continue;
    means[votes] = patch.mean;
    variances[votes++] = patch.variance;
  }
  if (votes == 0) return;
  const float mean = median_of(means, votes);
  const float variance = median_of(variances, votes);
  for (Patch& patch : patches) {
    const float offset = patch.mean - mean;
    const bool is_usual = offset * offset * patch.count <= kPatchSigmas * kPatchSigmas * variance &&
                          patch.variance <= kPatchRatio * variance && kPatchRatio * patch.variance >= variance;
    if (!is_usual) patch.count = 0;
  }
}

Patch pool_patches(std::span<const Patch> patches) {
  Patch all;
  for (const Patch& patch : patches) {
    all.count += patch.count;
    all.mean += patch.count > 0 ? patch.count * patch.mean : 0;
  }
  if (all.count == 0) return all;
  all.mean /= all.count;
  for (const Patch& patch : patches) {
    if (patch.count > 0)
      all.variance += patch.count * (patch.variance + (patch.mean - all.mean) * (patch.mean - all.mean));
  }
  all.variance /= all.count;
  return all;
}

void sample_patch(std::span<const float> values, float mean, float scale, TileSums& sums) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) continue;
    ++sums.sampled;
    sums.lean += std::clamp((values[i] - mean) * scale, -1.0F, 1.0F);
    if (i + 3 >= values.size() || std::isnan(values[i + 1] + values[i + 3])) continue;
    const float near = (values[i + 1] - values[i]) * scale;
    const float far = (values[i + 3] - values[i]) * scale;
    sums.near_steps += std::min(near * near, kLargestStep);
    sums.far_steps += std::min(far * far, kLargestStep);
  }
}

}  // namespace

BandpassFrame::BandpassFrame(const LineBank& bank, const SpectraRing& spectra)
    : bank_(bank),
      plane_(std::get<SmoothBandpass>(bank.plane)),
      spectra_(spectra),
      levels_(bank.channels),
      gains_(bank.channels),
      noise_(std::size_t{plane_.tiles(bank.channels)} * bank.spectra),
      weights_(plane_.tiles(bank.channels)) {}

std::size_t BandpassFrame::memory_bytes() const {
  return sizeof(float) * (levels_.size() + gains_.size() + weights_.size()) + sizeof(Noise) * noise_.size();
}

BandpassFrame::Range BandpassFrame::range_of(std::uint32_t tile) const {
  return {tile * plane_.tile, tile + 1 < weights_.size() ? plane_.tile : bank_.channels - tile * plane_.tile};
}

/// A line that crosses a channel is in few of the parts. A part that is all zeros has been blanked upstream.
float BandpassFrame::average(std::int64_t first_spectrum, Range range, Range own, float* averages) const {
  constexpr std::uint32_t kRun = 512;
  const std::uint32_t parts = std::min(kAverageParts, bank_.spectra);
  float valid = 0;
  for (std::uint32_t done = 0; done < range.count; done += kRun) {
    const std::uint32_t count = std::min(kRun, range.count - done);
    std::array<std::array<float, kRun>, kLoudParts> loudest;
    for (auto& rank : loudest) rank.fill(kNoPart);
    std::array<float, kRun> quiet{};
    std::array<float, kRun> taken{};
    std::array<float, kRun> present{};
    for (std::uint32_t part = 0; part < parts; ++part) {
      std::array<float, kRun> sums{};
      std::array<float, kRun> counts{};
      for (std::uint32_t row = part * bank_.spectra / parts; row < (part + 1) * bank_.spectra / parts; ++row) {
        const float* values = powers(first_spectrum + row) + range.first + done;
        for (std::size_t c = 0; c < count; ++c) {
          sums[c] += or_zero(values[c]);
          counts[c] += std::isnan(values[c]) ? 0.0F : 1.0F;
        }
      }
      for (std::size_t c = 0; c < count; ++c) {
        present[c] += counts[c];
        taken[c] += sums[c] != 0 ? 1.0F : 0.0F;
        float mean = sums[c] != 0 ? sums[c] / counts[c] : kNoPart;
        for (auto& rank : loudest) {
          const float louder = std::max(rank[c], mean);
          mean = std::min(rank[c], mean);
          rank[c] = louder;
        }
        quiet[c] += mean > kNoPart ? mean : 0;
      }
    }
    for (std::uint32_t c = 0; c < count; ++c) {
      const std::uint32_t channel = range.first + done + c;
      const auto kept = static_cast<std::uint32_t>(taken[c]);
      if (bank_.usable[channel] == 0) continue;
      if (channel - own.first < own.count) valid += present[c];
      if (kept == 0) continue;
      const std::uint32_t dropped = (kLoudParts * kept + 2) / kAverageParts;
      for (std::uint32_t rank = dropped; rank < std::min(kept, kLoudParts); ++rank) quiet[c] += loudest[rank][c];
      averages[done + c] = quiet[c] / static_cast<float>(kept - dropped);
    }
  }
  return valid;
}

/// A running median follows any scallop or step, but takes a little of each signal with it, and so is the second
/// choice.
bool BandpassFrame::smooth(Range range, const float* averages) {
  const auto median_at = [&](std::uint32_t c) { return median_around([at = averages + c](int i) { return at[i]; }); };
  const bool is_signed = std::any_of(averages, averages + range.count, [](float mean) { return mean < 0; });
  std::array<BandpassProbe, 2 * kLargestTile / kProbeChannels> room;
  std::size_t count = 0;
  for (std::uint32_t c = kProbeChannels / 2; c + kProbeChannels / 2 <= range.count; c += kProbeChannels) {
    const float roughness =
        median_around([at = averages + c](int i) { return std::abs(at[i - 1] + at[i + 1] - 2 * at[i]); });
    if (!std::isnan(roughness)) room[count++] = {static_cast<float>(c) / kLeastTile, median_at(c), roughness};
  }
  const std::span probes(room.data(), count);
  float roughness = 0;
  for (const BandpassProbe& probe : probes) roughness += probe.roughness / (is_signed ? 1 : probe.median);
  roughness /= static_cast<float>(count);

  float* levels = &levels_[range.first];
  if (const std::optional<ProbeParabola> parabola = fit_probes(probes, roughness, is_signed)) {
    for (int c = 0; c < static_cast<int>(range.count); ++c)
      levels[c] = parabola->at(static_cast<float>(c) / kLeastTile);
  } else {
    for (std::uint32_t c = 0; c < range.count; ++c) levels[c] = median_at(c);
  }
  // The noise of powers is in proportion to them. Values that have had a level taken out are as noisy everywhere.
  const float signed_gain = roughness > 0 ? 1 / roughness : 1;
  for (std::size_t c = 0; c < range.count; ++c) {
    levels[c] = !std::isnan(averages[c]) && (is_signed || levels[c] > 0) ? levels[c] : kNoValue;
    gains_[range.first + c] = is_signed ? signed_gain : 1 / levels[c];
  }
  return is_signed;
}

DECHIRP_WIDEST_VECTORS TileSums BandpassFrame::measure(std::int64_t first_spectrum, std::uint32_t tile,
                                                       std::vector<float>& scratch) {
  const Range range = range_of(tile);
  const std::uint32_t before = std::min(range.first, kAverageHalo);
  const std::uint32_t end = std::min(range.first + range.count + kAverageHalo, bank_.channels);
  scratch.assign(range.count + 2 * kAverageHalo, kNoValue);
  TileSums sums{.valid = average(first_spectrum, {range.first - before, end - range.first + before}, range,
                                 &scratch[kAverageHalo - before])};
  const bool is_signed = smooth(range, &scratch[kAverageHalo]);

  std::array<Patch, kPatches> room;
  const std::span patches(room.data(), std::clamp(range.count / kPatchChannels, 1U, kPatches));
  const std::uint32_t sample_step = SmoothBandpass::sample_step(bank_);
  const float* levels = &levels_[range.first];
  const float* gains = &gains_[range.first];
  for (std::uint32_t row = 0; row < bank_.spectra; ++row) {
    const float* from = powers(first_spectrum + row) + range.first;
    float* __restrict values = scratch.data();
    for (std::size_t c = 0; c < range.count; ++c) values[c] = (from[c] - levels[c]) * gains[c];
    float present = 0;
    for (std::uint32_t p = 0, count = patches.size(); p < count; ++p) {
      patches[p] = measure_patch({values + p * range.count / count, values + (p + 1) * range.count / count});
      present += patches[p].count;
    }
    drop_odd_patches(patches);
    const Patch all = pool_patches(patches);
    // A constant stands in for a spectrum that was lost upstream.
    const bool varies = std::any_of(from, from + range.count, [&](float power) { return power != *from; });
    const bool is_live = varies && all.variance > kLeastSpread * kLeastSpread && all.variance < kLargestPower;
    const Noise& noise = noise_[std::size_t{tile} * bank_.spectra + row] =
        is_live ? Noise{all.mean, 1 / std::sqrt(all.variance)} : Noise{};
    if (!is_live) continue;
    ++sums.rows;
    sums.live += present;
    if (!is_signed) sums.spread += present / (noise.scale * (1 + noise.mean));
    for (const Patch& patch : patches) {
      if (patch.count > 0 && (row + tile) % sample_step == 0) sample_patch(patch.values, noise.mean, noise.scale, sums);
    }
  }
  weights_[tile] = 1 / std::sqrt(std::max(sums.rows, 1.0F));
  return sums;
}

DECHIRP_WIDEST_VECTORS void BandpassFrame::normalise(std::int64_t first_spectrum, std::uint32_t row,
                                                     std::uint32_t level, std::int64_t first_cell,
                                                     std::span<float> cells, std::vector<float>& scratch) const {
  const std::int64_t width = std::int64_t{1} << level;
  const std::int64_t first = first_cell * width;
  const std::int64_t end = first + std::ssize(cells) * width;
  if (level > 0) scratch.resize(std::max<std::size_t>(scratch.size(), 2 * (end - first)));
  float* fine = level > 0 ? scratch.data() : cells.data();
  const std::int64_t inside = std::clamp<std::int64_t>(0, first, end);
  const std::int64_t beyond = std::clamp<std::int64_t>(bank_.channels, inside, end);
  std::fill(fine, fine + (inside - first), 0.0F);
  std::fill(fine + (beyond - first), fine + (end - first), 0.0F);
  for (std::int64_t channel = inside; channel < beyond;) {
    const auto tile = std::min<std::uint32_t>(channel / plane_.tile, weights_.size() - 1);
    const Range range = range_of(tile);
    const std::int64_t count = std::min<std::int64_t>(range.first + range.count, beyond) - channel;
    const auto [mean, scale] = noise_[std::size_t{tile} * bank_.spectra + row];
    const float weight = weights_[tile] / std::sqrt(static_cast<float>(width));
    const float* from = powers(first_spectrum + row) + channel;
    const float* levels = &levels_[channel];
    const float* gains = &gains_[channel];
    float* __restrict to = fine + (channel - first);
    for (std::int64_t c = 0; c < count; ++c) {
      const float value = or_zero(((from[c] - levels[c]) * gains[c] - mean) * scale);
      to[c] = std::min(std::max(value, kLowestValue), kHighestValue) * weight;
    }
    channel += count;
  }
  for (std::int64_t count = (end - first) / 2; count >= std::ssize(cells); count /= 2) {
    float* __restrict coarse = count == std::ssize(cells) ? cells.data() : fine + 2 * count;
    for (std::int64_t c = 0; c < count; ++c) coarse[c] = fine[2 * c] + fine[2 * c + 1];
    fine = coarse;
  }
}

}  // namespace dechirp
