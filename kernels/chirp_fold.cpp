#include "kernels/operations/chirp_fold.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dechirp {

std::vector<float> overlap_add_window(std::uint32_t length) {
  std::vector<float> window = hann_window(length);
  for (float& weight : window) weight = std::sin(std::numbers::pi / 2 * weight) / std::sqrt(length / 2.0);
  return window;
}

std::int64_t ChirpRate::window_end(std::int64_t window) const {
  return static_cast<std::int64_t>(static_cast<__int128>(window) * step >> kFractionBits);
}

std::uint32_t ChirpRate::window_fraction(std::int64_t window) const {
  return static_cast<std::uint64_t>(window) * step % (1U << kFractionBits);
}

std::int64_t ChirpRate::first_window(std::int64_t position) const {
  const __int128 end = static_cast<__int128>(position + 1) * (1 << kFractionBits);
  return static_cast<std::int64_t>(end / step) + (end % step > 0 ? 1 : 0);
}

std::uint32_t ChirpRate::most_windows(double samples) const {
  return static_cast<std::uint32_t>(samples / window_samples()) + 1;
}

/// Sheer ends would spread a strong signal over the channels beside it. Sloping them (a Tukey window) costs 0.1 dB.
std::vector<Iq> ChirpRate::factor() const {
  constexpr double kSlopeShare = 1.0 / 32;
  std::vector<Iq> values(window_samples());
  const double size = window_samples();
  const double scale = 1 / std::sqrt(size * (1 - 1.25 * kSlopeShare));
  for (std::uint32_t n = 0; n < values.size(); ++n) {
    const double risen = std::min(std::min(n + 0.5, size - n - 0.5) / (kSlopeShare * size), 1.0);
    const double weight = scale * std::pow(std::sin(std::numbers::pi / 2 * risen), 2);
    values[n] = Iq(std::polar(weight, -std::numbers::pi * rate * std::pow(n - size / 2, 2)));
  }
  return values;
}

std::uint32_t Fold::least_sum(float leniency) const {
  return static_cast<std::uint32_t>(std::ceil(mean + (threshold - mean) / leniency));
}

std::size_t ChirpFold::ring_samples(double max_frames) const {
  const std::uint32_t longest = std::ranges::max(rates, {}, &ChirpRate::step).window_samples();
  return std::bit_ceil(static_cast<std::size_t>(max_frames * cleaning.hop()) + longest);
}

std::uint32_t ChirpFold::ring_rows(const ChirpRate& rate, double max_frames) const {
  return rate.past_windows + rate.most_windows(max_frames * cleaning.hop());
}

std::vector<Needs> ChirpFold::operations(const Geometry& g) const {
  constexpr double kTablesPerPoint = 4;
  constexpr double kScratchPerPoint = 16;
  double past = 0;
  double bytes = sizeof(Iq) * g.channels * static_cast<double>(ring_samples(g.max_frames));
  double cell_bytes = 0;
  for (const ChirpRate& rate : rates) {
    past = std::max(past, (rate.past_windows + 1.0) * (rate.window_samples() + 1));
    bytes += sizeof(Iq) * kTablesPerPoint * rate.length;
    cell_bytes += 2 * g.channels * ring_rows(rate, g.max_frames) * (rate.length + kGroupBins);
  }
  bytes += sizeof(Iq) * kScratchPerPoint * std::ranges::max(rates, {}, &ChirpRate::length).length;
  const double spectra_bytes =
      sizeof(Iq) * g.channels * cleaning.frame_bins() * (Backend::kSlots * g.max_frames + kept_frames);
  return {{.name = "clean",
           .replay_samples = (g.length + g.hop) * g.decimation,
           .simd_bytes = spectra_bytes,
           .reference_bytes = spectra_bytes},
          {.name = "dechirp", .simd_bytes = bytes, .reference_bytes = bytes},
          {.name = "fold",
           .warm_up_samples = (past + g.hop) * g.decimation,
           .simd_bytes = cell_bytes,
           .reference_bytes = cell_bytes}};
}

double ChirpFold::work_per_frame() const {
  double points_per_sample = 0;
  for (const ChirpRate& rate : rates) points_per_sample += 2.0 * rate.length / rate.window_samples();
  return points_per_sample * inputs * cleaning.hop();
}

void ChirpFold::digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const {
  constexpr std::size_t kStride = 61;
  const auto& own = static_cast<const FoldResults&>(results);
  const float noise = std::max(geometric_mean(own.floors), kSilence);
  digest.values.push_back(own.shares.front().valid);
  for (const float floor : own.floors) digest.values.push_back(floor / noise);
  for (std::size_t i = 0; i < own.spectra.size(); i += kStride)
    digest.values.push_back(own.spectra[i].real() / std::sqrt(noise));
  for (const FoldPeak& peak : own.peaks.front())
    digest.peaks[{frame, 2 * peak.fold + peak.falls, peak.window, peak.bin}] = static_cast<float>(peak.sum);
}

void FoldResults::set_shares(std::span<const FrameShares> of_inputs, std::uint32_t inputs) {
  shares.assign(of_inputs.size() / inputs, {});
  for (std::size_t i = 0; i < of_inputs.size(); ++i) {
    shares[i / inputs].valid += of_inputs[i].valid / static_cast<float>(inputs);
    shares[i / inputs].excised += of_inputs[i].excised / static_cast<float>(inputs);
  }
}

}  // namespace dechirp
