#include "kernels/operations/sweep_map.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dechirp {

double CosineWindow::at(double x) const {
  const double angle = 2 * std::numbers::pi * x;
  return std::abs(x) > 0.5 ? 0 : a[0] + a[1] * std::cos(angle) + a[2] * std::cos(2 * angle);
}

void MapResults::set_runs(std::span<const SweepRun> all, std::uint32_t sweeps) {
  runs.assign(all.begin(), all.end());
  shares.clear();
  const auto share = [&](std::uint32_t count) { return static_cast<float>(count) / static_cast<float>(sweeps); };
  for (const SweepRun& run : runs) shares.push_back({share(run.whole), share(run.whole - run.count)});
}

FineSamples SweepMap::lead_of(std::int64_t frame_start, std::uint32_t hop) const {
  const __uint128_t frame = std::max<std::int64_t>(frame_start - first_frame, 0) / hop;
  return static_cast<FineSamples>((lead + frame * slip) % period);
}

std::uint32_t SweepMap::column_near(std::uint32_t column, std::uint32_t i, std::uint32_t count) const {
  const std::uint32_t room_after = std::min((columns - 1 - column) / cfar.stride, count - count / 2);
  const std::uint32_t before = std::min(column / cfar.stride, count - room_after);
  return column + (i + (i >= before ? 1 : 0) - before) * cfar.stride;
}

std::uint32_t SweepMap::bin_near(std::uint32_t bin, std::uint32_t i) const {
  const std::uint32_t apart = (i / 2 + 1) * MapCfar::kBinStride;
  return (bin + (i % 2 == 0 ? apart : sweeps - apart)) % sweeps;
}

std::vector<Needs> SweepMap::operations(const Geometry& g) const {
  const auto size = static_cast<double>(cells());
  const double tables = sizeof(Iq) * (2.0 * length + 2.0 * picked);
  const double plane = sizeof(Iq) * g.channels * size;
  // Noise alone could make a ninth of the cells peaks.
  const double maps = Backend::kSlots * size * (sizeof(float) + sizeof(MapPeak) / 9.0);
  return {{.name = filters ? "matched filter" : "sweep transform",
           .replay_samples = (g.length + g.hop) * g.decimation,
           .plan_bytes = tables,
           .simd_bytes = tables + g.max_frames * plane,
           .reference_bytes = tables + plane},
          {.name = "transform across sweeps"},
          {.name = "CFAR", .simd_bytes = g.max_frames * maps, .reference_bytes = maps}};
}

double SweepMap::work_per_frame() const {
  return static_cast<double>(sweeps) * (length + (filters ? picked : 0) + columns);
}

void SweepMap::digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const {
  const auto& own = static_cast<const MapResults&>(results);
  for (const SweepRun& run : own.runs) digest.values.push_back(static_cast<float>(run.count));
  for (const MapPeak& peak : own.peaks) {
    for (std::int64_t part = 0; const float power : {peak.power, peak.in_column, peak.in_bin})
      digest.peaks[{frame, peak.column, peak.bin, part++}] = power / peak.reference;
  }
}

}  // namespace dechirp
