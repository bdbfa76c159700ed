#include "kernels/host/channeliser.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/operations/line_bank.hpp"

namespace dechirp {
namespace {

constexpr float kNoPower = std::numeric_limits<float>::quiet_NaN();
/// Points are folded, and outputs detected, this many at a time, so that they stay in the first-level cache.
constexpr std::size_t kFoldedPoints = 1024;
constexpr std::size_t kDetectedOutputs = 64;
/// Coarse channels that lie side by side in a sample are folded together: at most this many, with this many points.
constexpr std::size_t kGroupChannels = 16;
constexpr std::size_t kGroupPoints = 1 << 18;
/// With long transforms, fewer run at a time than would have more points than this between them.
constexpr std::size_t kScratchPoints = 1 << 23;

void plain_filter(const float* blocks, std::span<const float> taps, std::size_t count, float* powers) {
  for (std::size_t i = 0; i < count; ++i) {
    std::array<float, kTileChannels> real{};
    std::array<float, kTileChannels> imag{};
    for (std::size_t j = 0; j < taps.size(); j += kTileFloats) {
      const float* tap = &taps[j];
      const float* x = blocks + i * kTileFloats + j;
      for (std::size_t c = 0; c < kTileChannels; ++c) {
        real[c] += tap[c] * x[c] - tap[kTileChannels + c] * x[kTileChannels + c];
        imag[c] += tap[c] * x[kTileChannels + c] + tap[kTileChannels + c] * x[c];
      }
    }
    for (std::size_t c = 0; c < kTileChannels; ++c)
      powers[i * kTileChannels + c] += real[c] * real[c] + imag[c] * imag[c];
  }
}

void add_unfiltered(const float* __restrict blocks, std::size_t count, float* __restrict powers) {
  for (std::size_t i = 0; i < count; ++i, blocks += kTileFloats, powers += kTileChannels) {
    for (std::size_t c = 0; c < kTileChannels; ++c)
      powers[c] += blocks[c] * blocks[c] + blocks[kTileChannels + c] * blocks[kTileChannels + c];
  }
}

std::vector<float> in_tiles(const BranchFilter& filter, std::size_t channels, std::size_t tiles) {
  std::vector<float> tiled(tiles * filter.taps * kTileFloats);
  for (std::size_t tap = 0; tap < filter.taps; ++tap) {
    for (std::size_t c = 0; c < channels; ++c) {
      float* to = &tiled[(c / kTileChannels * filter.taps + tap) * kTileFloats + c % kTileChannels];
      to[0] = filter.values[tap * channels + c].real();
      to[kTileChannels] = filter.values[tap * channels + c].imag();
    }
  }
  return tiled;
}

}  // namespace

template <class Real>
HostChanneliser<Real>::HostChanneliser(const BackendPlan& plan, std::size_t bank,
                                       std::span<const SampleRing<Real>> input, std::size_t threads, FilterTile filter)
    : plan_(*plan.banks[bank].channeliser),
      bank_(bank),
      input_(input),
      filter_(filter != nullptr ? filter : plain_filter),
      inputs_(plan.input.channels),
      tiles_((plan_.channels + kTileChannels - 1) / kTileChannels),
      group_size_(std::clamp<std::size_t>(kGroupPoints / plan_.length, 1,
                                          std::min<std::size_t>(kGroupChannels, plan_.coarse_used()))),
      groups_((plan_.coarse_used() + group_size_ - 1) / group_size_),
      pitch_((plan_.length / 8 + 1) * 8),
      rows_(plan_.job_blocks(plan.input) + (plan_.longest_filter().taps > 0 ? kBranchTapGroup : 0)),
      prototype_(plan_.prototype()),
      fft_(plan_.length, Direction::forward),
      blocks_(tiles_ * inputs_ * rows_ * kTileFloats),
      scratch_(std::clamp<std::size_t>(kScratchPoints / pitch_ / group_size_, 1,
                                       std::min(threads, rows_ * inputs_ * groups_))) {
  for (const BranchFilter& branch : plan_.branches) {
    filters_.push_back(in_tiles(branch, plan_.channels, tiles_));
    spectra_.emplace_back(plan_.ring_spectra(plan.input, plan.banks[bank].chain->spectra), plan_.channels);
  }
  for (Scratch& scratch : scratch_) {
    scratch.folded.resize(group_size_ * pitch_);
    scratch.bins.resize(plan_.length);
  }
}

template <class Real>
std::vector<const SpectraRing*> HostChanneliser<Real>::spectra() const {
  std::vector<const SpectraRing*> rings;
  rings.reserve(spectra_.size());
  for (const SpectraRing& ring : spectra_) rings.push_back(&ring);
  return rings;
}

template <class Real>
std::size_t HostChanneliser<Real>::memory_bytes() const {
  std::size_t bytes = sizeof(float) * (prototype_.size() + blocks_.size());
  for (const std::vector<float>& filter : filters_) bytes += sizeof(float) * filter.size();
  for (const SpectraRing& ring : spectra_) bytes += ring.memory_bytes();
  return bytes + scratch_.size() * (group_size_ + 1) * pitch_ * sizeof(Complex);
}

template <class Real>
std::size_t HostChanneliser<Real>::task_count(std::size_t slot, std::size_t step) const {
  const ChannelWork& work = work_[slot];
  if (step == 0) return std::min(units(work), scratch_.size());
  return work.count > 0 ? tiles_ : 0;
}

template <class Real>
void HostChanneliser<Real>::run_task(std::size_t slot, std::size_t step, std::size_t task) {
  const ChannelWork& work = work_[slot];
  if (step == 0) {
    const std::size_t tasks = task_count(slot, step);
    for (std::size_t unit = task * units(work) / tasks; unit < (task + 1) * units(work) / tasks; ++unit)
      make_block(work, unit, scratch_[task]);
    return;
  }
  for (std::size_t branch = 0; branch < spectra_.size(); ++branch) detect(work, task, branch);
  hold_blocks(work, task);
}

template <class Real>
void HostChanneliser<Real>::make_block(const ChannelWork& work, std::size_t unit, Scratch& scratch) {
  const std::int64_t block = work.first_block + static_cast<std::int64_t>(unit / groups_ / inputs_);
  const std::size_t input = unit / groups_ % inputs_;
  const std::uint32_t first = plan_.first_coarse() + unit % groups_ * group_size_;
  const std::uint32_t count = std::min<std::size_t>(group_size_, plan_.first_coarse() + plan_.coarse_used() - first);
  const std::uint32_t first_place = std::min(plan_.place_of(first), plan_.place_of(first + count - 1));
  if (plan_.coarse_channels == 1) {
    fold_band(block, input, scratch.folded.data());
  } else {
    fold_coarse(block, input * plan_.coarse_channels + first_place, count, scratch.folded.data());
  }
  for (std::uint32_t coarse = first; coarse < first + count; ++coarse) {
    const Complex* points = &scratch.folded[(plan_.place_of(coarse) - first_place) * pitch_];
    if (plan_.length > 1) fft_(points, scratch.bins.data());
    store(plan_.length > 1 ? scratch.bins.data() : points, coarse, input,
          block - work.first + plan_.longest_filter().behind());
  }
}

template <class Real>
void HostChanneliser<Real>::fold_band(std::int64_t block, std::size_t input, Complex* folded) const {
  for (std::size_t first = 0; first < plan_.length; first += kFoldedPoints) {
    const std::size_t end = std::min<std::size_t>(first + kFoldedPoints, plan_.length);
    std::fill(folded + first, folded + end, Complex{});
    for (std::size_t offset = 0; offset < prototype_.size(); offset += plan_.length) {
      for (std::size_t n = first; n < end;) {
        const auto samples = input_[input].stretch(plan_.window_start(block) + offset + n, end - n);
        const auto* __restrict from = reinterpret_cast<const Real*>(samples.data());
        const float* __restrict weights = &prototype_[offset + n];
        auto* __restrict to = reinterpret_cast<Real*>(folded + n);
        for (std::size_t i = 0; i < samples.size(); ++i) {
          to[2 * i] += weights[i] * from[2 * i];
          to[2 * i + 1] += weights[i] * from[2 * i + 1];
        }
        n += samples.size();
      }
    }
  }
}

template <class Real>
void HostChanneliser<Real>::fold_coarse(std::int64_t block, std::size_t first_value, std::size_t values,
                                        Complex* folded) const {
  const std::size_t sample_values = inputs_ * plan_.coarse_channels;
  const std::size_t start = plan_.window_start(block) * sample_values + first_value;
  std::array<Complex, kGroupChannels> spare;
  for (std::size_t n = 0; n < plan_.length; ++n) {
    std::array<Real, 2 * kGroupChannels> sums{};
    for (std::size_t i = n; i < prototype_.size(); i += plan_.length) {
      const auto position = static_cast<std::int64_t>(start + i * sample_values);
      const auto* from = reinterpret_cast<const Real*>(input_.front().view(position, {spare.data(), values}));
      const Real weight = prototype_[i];
      for (std::size_t v = 0; v < 2 * values; ++v) sums[v] += weight * from[v];
    }
    for (std::size_t v = 0; v < values; ++v) folded[v * pitch_ + n] = {sums[2 * v], sums[2 * v + 1]};
  }
}

template <class Real>
void HostChanneliser<Real>::store(const Complex* bins, std::uint32_t coarse, std::size_t input, std::size_t row) {
  const std::size_t length = plan_.length;
  const std::size_t lowest = coarse * length;
  const std::size_t first = std::max<std::size_t>(lowest, plan_.first_channel);
  const std::size_t end = std::min<std::size_t>(lowest + length, plan_.first_channel + plan_.channels);
  for (std::size_t channel = first; channel < end;) {
    const std::size_t kept = channel - plan_.first_channel;
    const std::size_t fine = channel - lowest;
    const std::size_t bin = fine < length / 2 ? fine + length - length / 2 : fine - length / 2;
    const std::size_t run = std::min({kTileChannels - kept % kTileChannels, length - bin, end - channel});
    float* to = blocks_of(kept / kTileChannels, input) + row * kTileFloats + kept % kTileChannels;
    for (std::size_t i = 0; i < run; ++i) {
      to[i] = static_cast<float>(bins[bin + i].real());
      to[kTileChannels + i] = static_cast<float>(bins[bin + i].imag());
    }
    channel += run;
  }
}

/// A spectrum's blocks are added one by one in their order, so that its rounding does not depend on where jobs end.
template <class Real>
void HostChanneliser<Real>::detect(const ChannelWork& work, std::size_t tile, std::size_t branch) {
  const BranchFilter& filter = plan_.branches[branch];
  const std::size_t first_channel = tile * kTileChannels;
  const std::size_t channels = std::min(kTileChannels, plan_.channels - first_channel);
  const auto kept = [&](std::int64_t spectrum) { return &spectra_[branch][spectrum][first_channel]; };
  std::int64_t spectrum = spectrum_of(work.first, plan_.average);
  if (work.missing) {
    for (; spectrum * plan_.average < work.first + work.count; ++spectrum)
      std::fill_n(kept(spectrum), channels, kNoPower);
    return;
  }
  const auto taps = std::span(filters_[branch]).subspan(tile * filter.taps * kTileFloats, filter.taps * kTileFloats);
  const std::size_t first_row = plan_.longest_filter().behind() - filter.behind();
  std::uint32_t added = work.first - spectrum * plan_.average;
  std::array<float, kTileChannels> sums{};
  if (added > 0) std::copy_n(kept(spectrum), channels, sums.begin());
  const auto keep = [&] {
    for (float& sum : sums) sum = sum <= kLargestPower ? sum : kNoPower;
    std::copy_n(sums.begin(), channels, kept(spectrum));
  };
  std::array<float, kDetectedOutputs * kTileChannels> powers;
  for (std::size_t done = 0; done < work.count; done += kDetectedOutputs) {
    const std::size_t count = std::min(kDetectedOutputs, work.count - done);
    std::fill_n(powers.begin(), std::min(count + kBranchTapGroup, kDetectedOutputs) * kTileChannels, 0.0F);
    for (std::size_t input = 0; input < inputs_; ++input) {
      const float* blocks = blocks_of(tile, input) + (first_row + done) * kTileFloats;
      taps.empty() ? add_unfiltered(blocks, count, powers.data()) : filter_(blocks, taps, count, powers.data());
    }
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t c = 0; c < kTileChannels; ++c) sums[c] += powers[i * kTileChannels + c];
      if (++added < plan_.average) continue;
      keep();
      ++spectrum;
      added = 0;
      sums = {};
    }
  }
  if (added > 0) keep();
}

/// Moves the blocks that the next job reads again to the front.
template <class Real>
void HostChanneliser<Real>::hold_blocks(const ChannelWork& work, std::size_t tile) {
  const std::size_t held = plan_.longest_filter().behind() + plan_.longest_filter().ahead();
  for (std::size_t input = 0; held > 0 && !work.missing && input < inputs_; ++input) {
    float* blocks = blocks_of(tile, input);
    std::memmove(blocks, blocks + work.count * kTileFloats, held * kTileFloats * sizeof(float));
  }
}

template class HostChanneliser<float>;
template class HostChanneliser<double>;

}  // namespace dechirp
