#include "kernels/operations/smooth_bandpass.hpp"

#include <bit>
#include <cmath>

#include "kernels/operations/line_bank.hpp"

namespace dechirp {

std::uint32_t SmoothBandpass::sample_step(const LineBank& bank) {
  constexpr double kSampleValues = 1U << 21U;
  return static_cast<std::uint32_t>(std::max(static_cast<double>(bank.channels) * bank.spectra / kSampleValues, 1.0));
}

std::uint32_t SmoothBandpass::host_section(const LineBank& bank) {
  constexpr std::uint32_t kValues = 1U << 21U;
  return std::clamp(std::bit_floor(kValues / bank.spectra), 2 * kHostStretch, 8 * kHostStretch);
}

double SmoothBandpass::usable_values(const LineBank& bank) {
  return std::max(static_cast<double>(std::ranges::count(bank.usable, 1)), 1.0) * bank.spectra;
}

LineFrame SmoothBandpass::summarise(double values, std::span<const TileSums> tiles) {
  const auto total = [&](float TileSums::*part) {
    double sum = 0;
    for (const TileSums& one : tiles) sum += one.*part;
    return sum;
  };
  const double valid = total(&TileSums::valid);
  const double live = total(&TileSums::live);
  LineFrame frame{.valid = static_cast<float>(valid / values),
                  .excised = static_cast<float>(std::max(valid - live, 0.0) / values)};
  const double sampled = total(&TileSums::sampled);
  const double far_steps = total(&TileSums::far_steps);
  if (!(sampled > 0 && far_steps > 0)) return frame;
  frame.spread = static_cast<float>(total(&TileSums::spread) / live);
  const float lean = std::clamp(static_cast<float>(-total(&TileSums::lean) / sampled / kLeanUnit), 0.0F, kLargestLean);
  frame.skewness = lean + kLeanCubed * std::pow(lean, 3.0F) + kLeanEleventh * std::pow(lean, 11.0F);
  const double correlation = 1 - total(&TileSums::near_steps) / far_steps;
  if (correlation > kCorrelationSigmas / std::sqrt(sampled)) frame.correlation = static_cast<float>(correlation);
  return frame;
}

Needs SmoothBandpass::needs(const LineBank& bank, const Geometry& g) {
  // Voltages are many times the size of their spectra. A change of back end loses what lies further back than this.
  constexpr double kMostReplayedVoltages = 1U << 25U;
  constexpr double kThreads = 4;
  const double span = g.length * g.decimation;
  const double tiles = std::get<SmoothBandpass>(bank.plane).tiles(bank.channels);
  const double frame = 2.0 * (bank.channels + tiles * bank.spectra);
  const double section = static_cast<double>(bank.spectra) * (host_section(bank) + bank.reach(0, 0));
  // The input's ring of spectra is counted here, and the channeliser's by itself.
  const double ring = g.decimation > 1 ? 0 : (bank.spectra + g.slot_samples) * bank.channels;
  return {.name = "smooth bandpass",
          .replay_samples = g.decimation > 1 ? std::min(span, kMostReplayedVoltages) : span,
          .plan_bytes = static_cast<double>(bank.channels),
          .simd_bytes = sizeof(float) * (g.max_frames * frame + kThreads * section + ring)};
}

}  // namespace dechirp
