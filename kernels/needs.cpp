#include <algorithm>
#include <bit>

#include "kernels/backend.hpp"
#include "kernels/operations/chain.hpp"
#include "kernels/operations/channelise.hpp"

// What each operation needs.
namespace dechirp {
namespace {

constexpr double kWideBytes = sizeof(std::complex<double>);

/// A frame stays as it was conditioned, and as it is staged for each slot, until its span is complete.
Needs cutting_needs(const Geometry& g) {
  const double held_frames = 2 + (1 + Backend::kSlots) * g.max_frames + g.integrate - 1;
  return {.name = "frames",
          .replay_samples = (g.length - 1) * g.decimation + 1,
          .simd_bytes = sizeof(Iq) * g.channels * held_frames * g.length,
          .reference_bytes = 6 * kWideBytes * g.channels * g.length};
}

/// Its tables are twiddles, orders and windows, and then either the responses or the steps between phases.
Needs bank_needs(const CoherentBank& trials, const Geometry& g) {
  constexpr double kTables = 4.5;
  constexpr double kLeastSteppedTrials = 64;
  const auto* matched = std::get_if<MatchedFilters>(&trials);
  const double responses = matched != nullptr ? std::ssize(matched->responses) : 0;
  const double factors = matched != nullptr ? responses : g.trials >= kLeastSteppedTrials ? g.integrate : 0;
  return {.name = "coherent bank",
          .replay_samples = g.integrate * g.hop * g.decimation,
          .plan_bytes = sizeof(Iq) * std::max(responses, 1.0) * g.length + sizeof(double) * g.trials,
          .simd_bytes = sizeof(Iq) * (kTables + factors) * g.length + 2 * sizeof(double) * g.trials,
          .reference_bytes = kTables * kWideBytes * g.length};
}

/// In a series, a peak is not final until the frames after it have been searched.
Needs peaks_needs(bool circular, const Geometry& g) {
  return {.name = "peaks", .replay_samples = circular ? 0 : 3 * g.hop * g.decimation};
}

Needs rows_needs(double spans, const Geometry& g) {
  return {.name = "rows", .simd_bytes = sizeof(float) * Backend::kSlots * spans * g.trials * g.cells};
}

}  // namespace

Needs Tuner::needs(const Geometry& g) const {
  const auto count = static_cast<double>(taps.size());
  const double ring = std::bit_ceil(static_cast<std::size_t>(g.length + g.slot_samples / g.decimation) + 1);
  return {.name = "tune",
          .replay_samples = count - 1,
          .plan_bytes = sizeof(float) * count,
          .simd_bytes = sizeof(Iq) * (g.channels * ring + count),
          .reference_bytes = kWideBytes * (1 + 2 * g.channels) * count};
}

Needs Conditioning::needs(const Geometry& g) {
  return {.name = "condition",
          .warm_up_samples = kNoiseFrames * g.hop * g.decimation,
          .plan_bytes = g.length,
          .simd_bytes = sizeof(float) * g.channels * (g.max_frames + kNoiseFrames) * kMaxSegments};
}

Needs Excision::needs(const Geometry& g) {
  const double frame_bytes = 9 * g.length / kBlockSamples + 3 * sizeof(float) * kProfileParts;
  return {.name = "excise",
          .warm_up_samples = kYoungFrames * g.hop * g.decimation,
          .simd_bytes = g.channels * g.max_frames * frame_bytes};
}

/// A frame is staged once more, as segments padded to a power of two. Its tables are coordinates and twiddles.
Needs Screen::needs(const Geometry& g) {
  constexpr double kTables = 1.5;
  const double points = std::bit_ceil(static_cast<std::size_t>(g.length));
  const double frames = Backend::kSlots * g.max_frames;
  return {.name = "screen",
          .plan_bytes = sizeof(double) * g.length,
          .simd_bytes = sizeof(Iq) * (kTables + g.channels * frames) * points + sizeof(float) * frames * g.trials,
          .reference_bytes = kWideBytes * (2 + 3 * g.channels) * points};
}

std::vector<Needs> BankPlan::operations(const InputPlan& input) const {
  const auto real = [](auto... counts) { return Geometry{static_cast<double>(counts)...}; };
  const Geometry geometry =
      real(input.channels, input.slot_samples, max_frames, decimation(), length, hop, integrate, cells, trial_count());
  std::vector<Needs> all;
  if (channeliser) all.push_back(channeliser->needs(geometry));
  if (tuner) all.push_back(tuner->needs(geometry));
  if (chain) {
    std::ranges::copy(chain->operations(geometry), std::back_inserter(all));
    return all;
  }
  all.push_back(cutting_needs(geometry));
  if (conditioning) all.push_back(Conditioning::needs(geometry));
  if (excision) all.push_back(Excision::needs(geometry));
  if (screen) all.push_back(Screen::needs(geometry));
  all.push_back(bank_needs(trials, geometry));
  all.push_back(returns_rows() ? rows_needs(max_spans(), geometry) : peaks_needs(circular, geometry));
  return all;
}

Needs BankPlan::needs(const InputPlan& input) const {
  Needs sum;
  for (const Needs& one : operations(input)) {
    for (const auto part : {&Needs::replay_samples, &Needs::warm_up_samples, &Needs::plan_bytes, &Needs::simd_bytes,
                            &Needs::reference_bytes}) {
      sum.*part += one.*part;
    }
  }
  return sum;
}

}  // namespace dechirp
