#include "kernels/host/block_cleaner.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/sample_ring.hpp"

namespace dechirp {

BlockCleaner::BlockCleaner(const BlockCleaning& plan)
    : plan_(plan),
      forward_(plan.length, Direction::forward),
      inverse_(plan.length, Direction::inverse),
      window_(overlap_add_window(plan.length)),
      samples_(plan.frame_samples()),
      block_(plan.length),
      run_powers_(plan.frame_samples() / BlockCleaning::kRunSamples),
      levels_(plan.length + 2 * BlockCleaning::kMedianReach),
      mean_bits_(plan.length),
      gains_(plan.length) {}

std::size_t BlockCleaner::memory_bytes() const {
  return sizeof(Iq) * (samples_.size() + block_.size()) +
         sizeof(float) * (window_.size() + run_powers_.size() + levels_.size() + 2 * gains_.size());
}

FrameShares BlockCleaner::clean(const Iq* frame, Iq* spectra, float* floors) {
  const std::size_t length = plan_.length;
  FrameShares shares{.valid = take_present(frame)};
  if (plan_.impulse_ratio > 0) shares.excised = blank_impulses();
  for (std::size_t block = 0; block < BlockCleaning::kFrameBlocks; ++block) {
    const Iq* first = &samples_[plan_.lead() - length / 2 + block * length / 2];
    for (std::size_t n = 0; n < length; ++n) block_[n] = first[n] * window_[n];
    forward_(block_.data(), spectra + block * length);
  }
  measure_levels(spectra);
  shares.excised += choose_gains(floors);
  add_blocks(spectra);
  return shares;
}

float BlockCleaner::take_present(const Iq* frame) {
  const auto missing = std::count_if(frame + plan_.lead(), frame + plan_.lead() + plan_.hop(),
                                     [](const Iq& sample) { return is_missing(sample); });
  const auto* from = reinterpret_cast<const float*>(frame);
  auto* to = reinterpret_cast<float*>(samples_.data());
  for (std::size_t i = 0; i < 2 * samples_.size(); ++i) to[i] = std::isnan(from[i]) ? 0 : from[i];
  return 1 - static_cast<float>(missing) / static_cast<float>(plan_.hop());
}

float BlockCleaner::blank_impulses() {
  constexpr std::size_t kRun = BlockCleaning::kRunSamples;
  constexpr std::size_t kNear = BlockCleaning::kNearRuns;
  constexpr std::size_t kFar = BlockCleaning::kFarRuns;
  std::vector<float>& power = run_powers_;
  for (std::size_t run = 0; run < power.size(); ++run) {
    float sum = 0;
    for (std::size_t n = 0; n < kRun; ++n) sum += power_of(samples_[run * kRun + n]);
    power[run] = sum;
  }
  std::uint32_t blanked = 0;
  for (std::size_t run = kFar; run + kFar < power.size(); ++run) {
    const float louder_side =
        std::max(std::min(power[run - kNear], power[run - kFar]), std::min(power[run + kNear], power[run + kFar]));
    if (power[run] <= plan_.impulse_ratio * louder_side) continue;
    for (std::size_t n = run * kRun; n < (run + 1) * kRun; ++n) {
      if (power_of(samples_[n]) * kRun <= plan_.impulse_ratio * louder_side) continue;
      samples_[n] = {};
      if (n - plan_.lead() < plan_.hop()) ++blanked;
    }
  }
  return static_cast<float>(blanked) / static_cast<float>(plan_.hop());
}

void BlockCleaner::measure_levels(const Iq* spectra) {
  constexpr std::size_t kReach = BlockCleaning::kMedianReach;
  const std::size_t length = plan_.length;
  float* levels = &levels_[kReach];

  std::fill_n(levels, length, std::numeric_limits<float>::max());
  for (int quarter = 0; quarter < 4; ++quarter) {
    std::ranges::fill(mean_bits_, 0);
    for (std::size_t block = 0; block < BlockCleaning::kQuarterBlocks; ++block, spectra += length) {
      for (std::size_t bin = 0; bin < length; ++bin)
        mean_bits_[bin] += std::bit_cast<std::uint32_t>(power_of(spectra[bin])) / BlockCleaning::kQuarterBlocks;
    }
    for (std::size_t bin = 0; bin < length; ++bin)
      levels[bin] = std::min(levels[bin], std::bit_cast<float>(mean_bits_[bin]));
  }
  std::copy_n(levels + length - kReach, kReach, levels_.begin());
  std::copy_n(levels, kReach, levels + length);
}

float BlockCleaner::choose_gains(float* floors) {
  constexpr std::size_t kReach = BlockCleaning::kMedianReach;
  const auto floor_at = [&](std::size_t bin) {
    std::array<float, 2 * kReach + 1> near{};
    std::copy_n(&levels_[bin], near.size(), near.begin());
    std::ranges::nth_element(near, near.begin() + kReach);
    return near[kReach] / BlockCleaning::kMedianLevel;
  };
  float notched = 0;
  for (std::size_t bin = 0; bin < plan_.length; ++bin) {
    if (bin % BlockCleaning::kFloorBins == 0) floors[bin / BlockCleaning::kFloorBins] = floor_at(bin);
    gains_[bin] = plan_.treatments[bin] == BlockCleaning::masked ? 0 : 1;
    if (plan_.treatments[bin] != BlockCleaning::notched_if_loud) continue;
    // Counting tells whether the median is under a limit, and is quicker than finding it.
    const float level = levels_[bin + kReach];
    const float limit = level * (BlockCleaning::kMedianLevel / BlockCleaning::kCarrierRatio);
    std::uint32_t under = 0;
    for (std::size_t i = 0; i <= 2 * kReach; ++i) under += levels_[bin + i] < limit ? 1 : 0;
    if (under <= kReach) continue;
    gains_[bin] = floor_at(bin) / level;
    notched += 1 - gains_[bin];
  }
  return notched / static_cast<float>(plan_.length);
}

void BlockCleaner::add_blocks(Iq* spectra) {
  const std::size_t length = plan_.length;
  std::ranges::fill(samples_, Iq{});
  for (std::size_t block = 0; block < BlockCleaning::kFrameBlocks; ++block, spectra += length) {
    for (std::size_t bin = 0; bin < length; ++bin) spectra[bin] *= gains_[bin];
    inverse_(spectra, block_.data());
    Iq* first = &samples_[block * length / 2];
    for (std::size_t n = 0; n < length; ++n) first[n] += block_[n] * window_[n];
  }
}

}  // namespace dechirp
