#pragma once

#include <string>
#include <vector>

#include "bench/report.hpp"
#include "bench/workload.hpp"

// Each adds its tables to a report, and lives in the file of that name.
namespace dechirp::bench {

/// A back end to time.
struct Contender {
  /// As `--backend` takes it: "opencl", "cpu-1" or "cpu".
  std::string name;
  ComputeSettings compute;

  [[nodiscard]] bool is_opencl() const { return compute.backend == ComputeSettings::Backend::opencl; }
};

/// Every workload on every contender and, if asked, on its library bank.
void side_by_side(Report& report, const std::vector<Workload>& workloads, const std::vector<Contender>& contenders,
                  double seconds, bool with_libraries);

/// A block's way to an OpenCL device and back, with each kind of buffer.
void round_trips(Report& report, const Contender& contender, double seconds);

struct SweepLimits {
  /// Empty for both.
  std::string kind;
  std::uint32_t length = 0;
  std::uint32_t trials = 0;
  std::size_t buffer_bytes = 0;
};
/// Doubles the length, the trials and an OpenCL buffer's size in turn, and flags the cliffs.
void sweep(Report& report, const Contender& contender, const SweepLimits& limits, double seconds);

/// One span of a long search for drifting lines, in 16 spectra and in 256.
void seti(Report& report, const std::vector<Contender>& contenders, double seconds);

/// Sends the named streams, or all, through a real dechirpd. `overrides` are `--set` arguments for it.
void real_time(Report& report, const std::vector<std::string>& streams, const std::vector<std::string>& overrides,
               double seconds);

/// Sends VITA 49 packets over loopback: flat out to a bare receiver, and then at `gbps`, or 90% of what that took,
/// through a real dechirpd.
void udp(Report& report, double gbps, const std::vector<std::string>& overrides, double seconds);

}  // namespace dechirp::bench
