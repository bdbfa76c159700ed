#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/throughput.hpp"
#include "config/settings.hpp"

namespace dechirp::bench {

/// One search over ci16 noise. Drift frames do not overlap. Dispersion has widths from 1 to 512, and its last trial
/// sweeps 45% of the frame, as that of the preset "astropulse" does.
struct Workload {
  bool is_dispersion = false;
  std::uint32_t length = 4096;
  std::uint32_t trials = 2048;
  bool screen = false;
  /// A carrier stands 60 dB over the noise in every frame of a drift search.
  bool has_carrier = false;

  [[nodiscard]] std::string kind() const { return is_dispersion ? "dispersion" : "drift"; }
  [[nodiscard]] Settings settings(const ComputeSettings& compute) const;
  /// In each trial's row.
  [[nodiscard]] std::uint32_t cells() const;
  /// The same with the screen on, if the planner then takes it.
  [[nodiscard]] std::optional<Workload> screened() const;
};

/// The rows of the table in docs/performance.md.
std::vector<Workload> standard_workloads();

/// Plants a signal at the last trial, and throws runtime_error unless the timed run finds it there.
Throughput measure(const Workload& workload, const ComputeSettings& compute, double seconds);

}  // namespace dechirp::bench
