#include "bench/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "cli/noise_loop.hpp"
#include "config/configuration.hpp"
#include "pipeline/planning/plan.hpp"
#include "searches/kinds.hpp"
#include "signal/delay_law.hpp"

namespace dechirp::bench {
namespace {

constexpr double kDriftRateHz = 4.096e6;
constexpr double kPulseRateHz = 2.5e6;
constexpr double kCenterHz = 1420e6;
constexpr double kSweptShare = 0.45;
constexpr double kPlantedSnr = 200;
constexpr double kCarrierSnr = 1e6;

/// Of rates or DMs.
struct Trials {
  double last = 0;
  double step = 0;
};

Trials trials_of(const Workload& work) {
  if (!work.is_dispersion) {
    const double step = 2 * std::pow(kDriftRateHz / work.length, 2);
    return {std::floor(work.trials / 2.0) * step, step};
  }
  const double dm_per_sample =
      1 / (kPulseRateHz * dm_delay_s(1, kCenterHz - kPulseRateHz / 2, kCenterHz + kPulseRateHz / 2));
  const double last = std::floor(kSweptShare * work.length) * dm_per_sample;
  // More trials than the frame has room for at the default step lie closer together.
  return {last, std::min(dm_per_sample, 2 * last / work.trials)};
}

}  // namespace

Settings Workload::settings(const ComputeSettings& compute) const {
  const auto [last, step] = trials_of(*this);
  const std::string grid = fmt::format("{{ min = {:.17e}, max = {:.17e}, step = {:.17e} }}", last - (trials - 1) * step,
                                       last + step / 2, step);
  const std::string toml = fmt::format(
      "input = {{ format = 'ci16_le', sample_rate_hz = {}, center_frequency_hz = {} }}\n"
      "[[search]]\nname = '{}'\nkind = '{}'\nfft_length = {}\n{}",
      is_dispersion ? kPulseRateHz : kDriftRateHz, kCenterHz, kind(), kind(), length,
      is_dispersion ? "dm = " + grid : fmt::format("hop = {}\nrate_hz_per_s = {}", length, grid));
  Settings settings = Configuration(toml, "bench").settings(search_kinds());
  settings.compute = compute;
  settings.searches.front().origin.clear();
  settings.searches.front().screen = screen;
  return settings;
}

std::uint32_t Workload::cells() const { return plan_searches(settings({})).front().bank.cells; }

std::optional<Workload> Workload::screened() const {
  Workload work = *this;
  work.screen = true;
  return plan_searches(work.settings({})).front().bank.screen ? std::optional(work) : std::nullopt;
}

std::vector<Workload> standard_workloads() {
  std::vector<Workload> workloads;
  for (std::uint32_t length = 256; length <= 16384; length *= 2) workloads.push_back({.length = length});
  workloads.insert(workloads.end(), {{false, 1U << 20U, 256}, {false, 1U << 20U, 4096}, {false, 4000, 2048}});
  workloads.insert(workloads.end(), {{true, 32768, 8192}, {true, 1U << 20U, 256}});
  return workloads;
}

Throughput measure(const Workload& workload, const ComputeSettings& compute, double seconds) {
  const Settings settings = workload.settings(compute);
  const Trials trials = trials_of(workload);
  Scene scene{.sample_rate_hz = settings.input.sample_rate_hz, .center_frequency_hz = kCenterHz};
  if (workload.has_carrier) {
    scene.chirps = {{.length = std::int64_t{1} << 26U,
                     .offset_hz = -0.37 * kDriftRateHz,
                     .amplitude = std::sqrt(kCarrierSnr / workload.length)}};
  }
  const Scene steady = scene;
  if (workload.is_dispersion) {
    scene.pulses = {{.index = std::round(0.3 * workload.length), .dm = trials.last, .energy = kPlantedSnr}};
  } else {
    scene.chirps.push_back({.length = workload.length,
                            .offset_hz = kDriftRateHz / 8,
                            .rate_hz_per_s = trials.last,
                            .amplitude = std::sqrt(kPlantedSnr / workload.length)});
  }
  Throughput throughput =
      measure_throughput(settings, seconds, {render_wire(settings.input, scene, noise_period(settings)), steady});

  const auto is_planted = [&](const Detection& detection) {
    const double trial = detection.number(detection.kind->trial);
    return detection.index < workload.length &&
           std::abs(trial - trials.last) <= trials.step * (4 + workload.trials / 50.0);
  };
  if (std::ranges::none_of(throughput.detections, is_planted)) {
    throw std::runtime_error(fmt::format("{} missed the signal planted at the last trial, so its speed is not reported",
                                         throughput.status.device));
  }
  return throughput;
}

}  // namespace dechirp::bench
