#include "kernels/host/running_baseline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace dechirp {
namespace {

/// Sums are kept in this many lanes, so that the compiler may vectorise them.
constexpr std::size_t kSumLanes = 16;
/// Spectra are turned into rows this many at a time.
constexpr std::uint32_t kTransposedSpectra = 32;

float total(const std::array<float, kSumLanes>& lanes) { return std::accumulate(lanes.begin(), lanes.end(), 0.0F); }

}  // namespace

BaselinePlanes::BaselinePlanes(const LineBank& bank, std::uint32_t branch, std::uint32_t max_frames,
                               const SpectraRing& spectra)
    : bank_(bank),
      settings_(std::get<RunningBaseline>(bank.plane)),
      spectra_(spectra),
      channels_(std::vector<Channel>(bank.channels), kBaselineLap) {
  const std::vector<float> zeros(bank.channels);
  frames_.assign(max_frames, {zeros, zeros, zeros});
  for (std::uint32_t level = 0; level < bank.levels(); ++level) {
    const std::size_t length = bank.plane_length(branch, level, max_frames);
    const std::size_t stride = ((length + kRowSlack) / kSumLanes | 1U) * kSumLanes + 2 * kSumLanes;
    planes_.push_back({static_cast<std::int64_t>(length), stride, ZeroedFloats(stride * (bank.channels + 1))});
  }
}

std::size_t BaselinePlanes::memory_bytes() const {
  std::size_t bytes = bank_.channels * (3 * sizeof(Channel) + 3 * sizeof(float) * frames_.size());
  for (const Plane& plane : planes_) bytes += plane.cells.size() * sizeof(float);
  return bytes;
}

RowsView BaselinePlanes::view(std::uint32_t level, std::int64_t first_cell) const {
  const Plane& plane = planes_[level];
  return {plane.cells.data(), plane.stride, plane.length, first_cell % plane.length};
}

/// Welford's sums, since a channel's mean may be far larger than its deviation.
void BaselinePlanes::measure(std::uint32_t frame, std::int64_t first_spectrum) {
  float* __restrict counts = frames_[frame].counts.data();
  float* __restrict means = frames_[frame].offsets.data();
  float* __restrict squares = frames_[frame].scales.data();
  const std::size_t channels = bank_.channels;
  for (float* sums : {counts, means, squares}) std::fill_n(sums, channels, 0.0F);
  for (std::uint32_t s = 0; s < bank_.spectra; ++s) {
    const float* __restrict powers = &spectra_[first_spectrum + s][bank_.first_channel];
    for (std::size_t c = 0; c < channels; ++c) {
      const bool is_valid = !std::isnan(powers[c]);
      const float power = is_valid ? powers[c] : means[c];
      const float step = power - means[c];
      counts[c] += is_valid ? 1.0F : 0.0F;
      means[c] += step / std::max(counts[c], 1.0F);
      squares[c] += step * (power - means[c]);
    }
  }
  for (std::size_t c = 0; c < channels; ++c) squares[c] /= std::max(counts[c] - 1, 1.0F);
}

void BaselinePlanes::restart() {
  if (is_fresh_) return;
  channels_.restart();
  for (const Plane& plane : planes_) std::fill_n(plane.cells.data(), plane.cells.size(), 0.0F);
  is_fresh_ = true;
}

float BaselinePlanes::Channel::follow(float count, float frame_mean, float frame_variance, float frame_clip) {
  float weight = 1;
  if (frames > 0) {
    const float white = variance / count * (1 + 1 / frames);
    const float limit = kBaselineSigmas * std::sqrt(white * std::max(scatter, 1.0F));
    const float step = std::clamp(frame_mean - mean, -limit, limit);
    weight = 1 / std::max(std::abs(frame_mean - mean) / limit * (kBaselineSigmas / frame_clip), 1.0F);
    const float most_ratio = 2 + kVarianceSamples / count;
    const bool is_odd =
        std::abs(step) == limit || frame_variance > most_ratio * variance || most_ratio * frame_variance < variance;
    odd_frames = is_odd ? odd_frames + 1 : 0;
    scatter += (step * step / white - scatter) / std::min<float>(frames + kScatterPrior, kBaselineFrames);
    frames = std::min<float>(frames + 1, kBaselineFrames);
    mean += step / frames;
    variance += (std::min(frame_variance, most_ratio * variance) - variance) / frames;
  }
  if (frames > 0 && odd_frames <= kChangedFrames) return weight;
  *this = {1, frame_mean, frame_variance, scatter};
  return 1;
}

LineFrame BaselinePlanes::follow(std::uint32_t index, std::int64_t in_epoch) {
  is_fresh_ = false;
  channels_.move_to(in_epoch);
  std::vector<Channel>& channels = channels_.used();
  Frame& frame = frames_[index];
  float values = 0;
  float usable = 0;
  for (std::size_t c = 0; c < channels.size(); ++c) {
    usable += bank_.usable[c];
    values += bank_.usable[c] * frame.counts[c];
    // A channel that stands still is dead, or filled in for lost packets.
    const bool is_live = bank_.usable[c] != 0 && frame.scales[c] > kLeastVariance;
    const auto give_to = [&](Channel& channel) {
      return is_live ? channel.follow(frame.counts[c], frame.offsets[c], frame.scales[c], settings_.frame_clip) : 0;
    };
    give_to(channels_.learning()[c]);
    const float weight = give_to(channels[c]);
    frame.offsets[c] = channels[c].mean;
    frame.scales[c] = is_live ? weight / std::sqrt(channels[c].variance) : 0;
  }
  // What all channels do together is no fault of one, so the limit follows the quieter ones.
  float limit = kNoLimit;
  float kept = 0;
  float live = 0;
  for (int round = 0; round < kRestlessRounds; ++round) {
    float sum = 0;
    kept = 0;
    for (std::size_t c = 0; c < channels.size(); ++c) {
      if (frame.scales[c] == 0 || channels[c].scatter > limit) continue;
      sum += channels[c].scatter;
      ++kept;
    }
    if (round == 0) live = kept;
    if (settings_.excises && round + 1 < kRestlessRounds)
      limit = kRestlessRatio * std::max(sum / std::max(kept, 1.0F), 1.0F);
  }
  for (std::size_t c = 0; c < channels.size(); ++c) frame.scales[c] *= channels[c].scatter <= limit;
  frame.kept_channels = kept;
  return {.valid = values / usable / bank_.spectra, .excised = (live - kept) / usable};
}

/// `values` gets one more than there are channels. Returns the sum of the cubes.
float BaselinePlanes::normalise_spectrum(const Frame& frame, const float* __restrict powers,
                                         float* __restrict values) const {
  const std::size_t channels = bank_.channels;
  const float* __restrict offsets = frame.offsets.data();
  const float* __restrict scales = frame.scales.data();
  const float clip = settings_.clip;
  for (std::size_t c = 0; c < channels; ++c) {
    const float value = (powers[c] - offsets[c]) * scales[c];
    values[c] = std::min(std::max(std::isnan(value) ? 0.0F : value, -clip), clip);
  }
  std::fill_n(values + channels, kSumLanes, 0.0F);
  std::array<float, kSumLanes> sums{};
  std::array<float, kSumLanes> squares{};
  std::array<float, kSumLanes> cubes{};
  for (const float* run = values; run < values + channels; run += kSumLanes) {
    for (std::size_t i = 0; i < kSumLanes; ++i) {
      sums[i] += run[i];
      squares[i] += run[i] * run[i];
      cubes[i] += run[i] * run[i] * run[i];
    }
  }
  const float kept = std::max(frame.kept_channels, 1.0F);
  const float common = settings_.removes_common ? total(sums) / kept : 0;
  const float loudness = settings_.removes_common ? (total(squares) / kept - common * common) / settings_.loud : 0;
  const float gain = 1 / std::sqrt(kept) / std::max(loudness, 1.0F);
  for (std::size_t c = 0; c < channels; ++c) values[c] = (values[c] - (scales[c] != 0 ? common : 0.0F)) * gain;
  values[channels] = common * std::sqrt(kept) / static_cast<float>(channels);
  return total(cubes);
}

float BaselinePlanes::normalise(std::uint32_t frame, std::int64_t first_spectrum, std::int64_t number,
                                std::vector<float>& scratch) {
  const std::size_t rows = bank_.channels + 1;
  const std::size_t stride = ((rows / kSumLanes + 2) | 1U) * kSumLanes;
  const std::uint32_t batch = std::min(kTransposedSpectra, bank_.spectra);
  scratch.resize(stride * batch);
  const Plane& finest = planes_.front();
  float cubes = 0;
  for (std::uint32_t first = 0; first < bank_.spectra; first += batch) {
    for (std::uint32_t s = 0; s < batch; ++s) {
      cubes += normalise_spectrum(frames_[frame], &spectra_[first_spectrum + first + s][bank_.first_channel],
                                  &scratch[s * stride]);
    }
    float* to = finest.cells.data() + (number * bank_.cells + first) % finest.length;
    for (std::size_t row = 0; row < rows; ++row, to += finest.stride) {
      for (std::uint32_t s = 0; s < batch; ++s) to[s] = scratch[s * stride + row];
    }
  }
  halve(number);
  return cubes / std::max(frames_[frame].kept_channels, 1.0F) / bank_.spectra;
}

void BaselinePlanes::halve(std::int64_t number) {
  constexpr auto kKeepsVariance = static_cast<float>(1 / std::numbers::sqrt2);
  std::vector<float*> starts;
  starts.reserve(planes_.size());
  for (std::uint32_t level = 0; const Plane& plane : planes_)
    starts.push_back(plane.cells.data() + number * (bank_.cells >> level++) % plane.length);
  for (std::size_t row = 0; row <= bank_.channels; ++row) {
    for (std::size_t level = 1; level < planes_.size(); ++level) {
      const float* __restrict from = starts[level - 1] + row * planes_[level - 1].stride;
      float* __restrict to = starts[level] + row * planes_[level].stride;
      for (std::size_t i = 0; i < bank_.cells >> level; ++i) to[i] = (from[2 * i] + from[2 * i + 1]) * kKeepsVariance;
    }
  }
}

}  // namespace dechirp
