#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "bench/benchmarks.hpp"
#include "kernels/opencl/round_trip.hpp"

namespace dechirp::bench {
namespace {

/// Of the walk over lengths; a frame of the longest is then a second or two of a CPU.
constexpr std::uint32_t kWalkTrials = 256;
/// The shortest frame with room for the sweep and the widest window.
constexpr std::uint32_t kLeastDispersionLength = 2048;
/// In a shorter frame, thousands of rates at the default step are aliases of each other.
constexpr std::uint32_t kLeastDriftLength = 256;

/// Measures at `first`, twice that, and so on up to `last`. `measure` returns a row with "ps_per_sample" and "device".
void walk(Report& report, const Contender& contender, const std::string& name, std::size_t first, std::size_t last,
          const std::function<Json(std::size_t)>& measure) {
  double cost_before = 0;
  for (std::size_t size = first; size <= last; size *= 2) {
    Json row{{"backend", contender.name}, {"walk", name}, {"size", size}};
    try {
      row.update(measure(size));
    } catch (const std::runtime_error& error) {
      report.fail(fmt::format("{} stopped at {}: {}", name, size, error.what()));
      return;
    }
    const double cost = row["ps_per_sample"];
    const bool is_cliff = cost_before > 0 && cost > 2 * cost_before;
    if (cost_before > 0) row["step"] = cost / cost_before;
    row["cliff"] = is_cliff;
    report.add_row(row);
    report.note(fmt::format("{}: {}", contender.name, row["device"].get<std::string>()));
    if (is_cliff)
      report.note(fmt::format("cliff: {} {} costs {:.1f} times as much a sample as {}", name, size, cost / cost_before,
                              size / 2));
    cost_before = cost;
  }
}

}  // namespace

void sweep(Report& report, const Contender& contender, const SweepLimits& limits, double seconds) {
  report.begin_table("sweep", "The cost of a trial-sample, or for buffers of a sample's round trip",
                     {{"walk", "/walk", 0, 18},
                      {"size", "/size", 0, 10},
                      {"picoseconds", "/ps_per_sample", 2},
                      {"step", "/step", 2, 5},
                      {"cliff", "/cliff"},
                      {"method", "/method"}});
  const auto time = [&](const Workload& work) -> Json {
    const Throughput found = measure(work, contender.compute, seconds);
    return {{"device", found.status.device},
            {"length", work.length},
            {"trials", work.trials},
            {"method", found.footprint.methods.front()},
            {"ps_per_sample", 1e12 / found.trial_samples_per_s}};
  };
  for (const bool is_dispersion : {false, true}) {
    const Workload usual{is_dispersion, std::min(is_dispersion ? 32768U : 4096U, limits.length),
                         std::min(kWalkTrials, limits.trials)};
    const std::uint32_t shortest = is_dispersion ? kLeastDispersionLength : kLeastDriftLength;
    if ((!limits.kind.empty() && limits.kind != usual.kind()) || usual.length < shortest) continue;
    walk(report, contender, usual.kind() + " length", shortest, limits.length, [&](std::uint32_t length) {
      return time({is_dispersion, length, usual.trials});
    });
    walk(report, contender, usual.kind() + " trials", 1, limits.trials, [&](std::uint32_t trials) {
      return time({is_dispersion, usual.length, trials});
    });
  }
  if (!contender.is_opencl()) return;
  const RoundTrip trip = make_round_trip({.device = contender.compute.device});
  walk(report, contender, "buffer bytes", 32 << 10, limits.buffer_bytes, [&](std::size_t bytes) -> Json {
    constexpr double kSampleBytes = 4;
    const double time_us = trip.median_us(Buffers::pinned, bytes, seconds);
    return {{"device", trip.device},
            {"method", "pinned"},
            {"ps_per_sample", time_us * 1e6 * kSampleBytes / static_cast<double>(bytes)}};
  });
}

}  // namespace dechirp::bench
