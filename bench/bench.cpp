#include <fmt/format.h>

#include <algorithm>

#include "bench/benchmarks.hpp"
#include "bench/telescopes.hpp"
#include "cli/commands.hpp"
#include "dechirp/error.hpp"
#include "kernels/opencl/opencl.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp::bench {
namespace {

struct BenchOptions {
  std::string kind;
  std::optional<std::uint32_t> length;
  std::optional<std::uint32_t> trials;
  std::vector<std::string> backends;
  std::string device;
  std::optional<double> seconds;
  bool carrier = false;
  bool round_trip = false;
  bool sweep = false;
  std::uint32_t buffer_mb = 2048;
  bool realtime = false;
  std::optional<double> udp_gbps;
  std::vector<std::string> streams;
  std::vector<std::string> overrides;
  std::vector<std::string> telescopes;
  bool no_libraries = false;
  bool json = false;

  [[nodiscard]] bool has_workload() const { return !kind.empty() || length || trials || carrier; }
};

bool has_gpu() {
  try {
    return choose_opencl_device({}).is_gpu;
  } catch (const BackendError&) {
    return false;
  }
}

std::vector<Contender> choose_contenders(const BenchOptions& options, Report& report) {
  using Choice = ComputeSettings::Backend;
  std::vector<Contender> all{{"opencl", {.backend = Choice::opencl, .device = options.device}},
                             {"cpu-1", {.backend = Choice::cpu, .threads = 1}},
                             {"cpu", {.backend = Choice::cpu}}};
  for (const std::string& name : options.backends) {
    if (std::ranges::find(all, name, &Contender::name) == all.end()) {
      throw InputError(fmt::format("--backend is \"{}\", but must be opencl, cpu-1 or cpu.", name));
    }
  }
  if (!options.backends.empty()) {
    std::erase_if(all, [&](const Contender& one) { return std::ranges::count(options.backends, one.name) == 0; });
  } else if (options.device.empty() && !has_gpu()) {
    report.note("opencl: not timed, because there is no GPU; --backend opencl takes any OpenCL device");
    all.erase(all.begin());
  }
  return all;
}

Workload chosen_workload(const BenchOptions& options) {
  if (!options.kind.empty() && options.kind != "drift" && options.kind != "dispersion") {
    throw InputError(fmt::format("--kind is \"{}\", but must be drift or dispersion.", options.kind));
  }
  Workload work = options.kind == "dispersion" ? Workload{true, 32768, 8192} : Workload{};
  work.length = options.length.value_or(work.length);
  work.trials = options.trials.value_or(work.trials);
  work.has_carrier = options.carrier;
  if (work.has_carrier && (work.is_dispersion || options.sweep))
    throw InputError("--carrier goes with one drift workload.");
  if (work.length < kMinFftLength || work.length > kMaxFftLength) {
    throw InputError(
        fmt::format("--length is {}, but must be from {} to {}.", work.length, kMinFftLength, kMaxFftLength));
  }
  if (work.trials == 0) throw InputError("--trials is 0, but must be 1 or more.");
  if (!options.sweep) plan_searches(work.settings({}));
  return work;
}

void check_modes(const BenchOptions& options) {
  if (options.seconds && (*options.seconds < 0.001 || *options.seconds > 3600)) {
    throw InputError(fmt::format("--seconds is {}, but must be from 0.001 to 3600.", *options.seconds));
  }
  if (int{options.round_trip} + int{options.sweep} + int{options.realtime} + int{!options.telescopes.empty()} > 1) {
    throw InputError("give only one of --round-trip, --sweep, --realtime and --telescope.");
  }
  if (options.udp_gbps && (!options.realtime || !options.streams.empty() || *options.udp_gbps < 0.001)) {
    throw InputError("--udp goes with --realtime, in place of --stream, and must be at least 0.001.");
  }
  if (!options.realtime && !(options.streams.empty() && options.overrides.empty())) {
    throw InputError("--stream and --set go with --realtime.");
  }
  if ((options.realtime || options.round_trip || !options.telescopes.empty()) && options.has_workload()) {
    throw InputError(
        "--kind, --length, --trials and --carrier do not go with --realtime, --round-trip or --telescope.");
  }
}

std::vector<std::string> service_overrides(const BenchOptions& options, const Contender& contender) {
  std::vector<std::string> overrides{contender.is_opencl() ? "compute.backend=opencl" : "compute.backend=cpu",
                                     fmt::format("compute.threads={}", contender.compute.threads)};
  // A figure must be the named back end's.
  overrides.emplace_back("compute.failover=false");
  if (!options.device.empty()) overrides.push_back("compute.device=" + Json(options.device).dump());
  overrides.insert(overrides.end(), options.overrides.begin(), options.overrides.end());
  return overrides;
}

int run_bench(const BenchOptions& options) {
  check_modes(options);
  const Workload chosen = chosen_workload(options);
  Report report(options.json);
  const std::vector<Contender> contenders = choose_contenders(options, report);
  // Without a choice, these two time what the service would take: the GPU, or else all cores.
  const std::vector<Contender> best{contenders.front().is_opencl() ? contenders.front() : contenders.back()};
  const std::vector<Contender>& named = options.backends.empty() ? best : contenders;

  if (options.udp_gbps) {
    for (const Contender& one : named) {
      udp(report, *options.udp_gbps, service_overrides(options, one), options.seconds.value_or(10));
    }
  } else if (options.realtime) {
    for (const Contender& one : named) {
      real_time(report, options.streams, service_overrides(options, one), options.seconds.value_or(10));
    }
  } else if (!options.telescopes.empty()) {
    telescopes(report, options.telescopes, named, options.seconds.value_or(2));
  } else if (options.sweep) {
    const SweepLimits limits{options.kind, options.length.value_or(1U << 22U), options.trials.value_or(1U << 15U),
                             std::size_t{options.buffer_mb} << 20U};
    for (const Contender& one : named) sweep(report, one, limits, options.seconds.value_or(0.2));
  } else {
    const double seconds = options.seconds.value_or(1);
    if (!options.round_trip) {
      side_by_side(report, options.has_workload() ? std::vector{chosen} : standard_workloads(), contenders, seconds,
                   !options.no_libraries);
    } else if (!contenders.front().is_opencl()) {
      throw InputError("--round-trip needs a GPU, or --backend opencl for any OpenCL device.");
    }
    if (contenders.front().is_opencl() && !options.has_workload()) round_trips(report, contenders.front(), seconds);
  }
  return report.finish();
}

}  // namespace
}  // namespace dechirp::bench

namespace dechirp {

void add_bench(Command& program) {
  using namespace bench;
  Command command =
      program.subcommand("bench", "Time the searches on this machine, beside banks built on cuFFT, cuFFTDx and FFTW");
  BenchOptions& options = command.runs(run_bench);
  command.option("--kind", options.kind, "Time one workload, not the standard ones: drift or dispersion");
  command.option("--length", options.length, "Its frame; 4096 for drift and 32768 for dispersion");
  command.option("--trials", options.trials, "Its trials; 2048 for drift and 8192 for dispersion");
  command.flag("--carrier", options.carrier, "Put a carrier of 60 dB in every frame of that drift workload");
  command.option("--backend", options.backends, "opencl, cpu-1 (one thread) or cpu; repeatable; all by default");
  command.option("--device", options.device, "Part of an OpenCL device's name");
  command.option("--seconds", options.seconds,
                 "How long to time each figure: 1; 0.2 in a sweep; 2 for a telescope; 10 in real time");
  command.flag("--round-trip", options.round_trip, "Time only a block's way to the device and back");
  command.flag("--sweep", options.sweep, "Look for cliffs, up to --length, --trials and --buffer-mb");
  command.option("--buffer-mb", options.buffer_mb, "The sweep's largest buffer");
  command.option("--telescope", options.telescopes,
                 "Time the search of a whole band: survey, wide-band, seti, radar, deramped or all; repeatable");
  command.flag("--realtime", options.realtime, "Send paced streams through dechirpd's sockets");
  command.option("--stream", options.streams, "latency, wideband, fast, astropulse, gps, flat-out or idle; repeatable");
  command.option("--udp", options.udp_gbps, "In place of those streams, so many Gb/s of VITA 49 packets");
  command.option("--set", options.overrides, "Overrides that service's configuration; repeatable");
  command.flag("--no-libraries", options.no_libraries, "Leave out the library banks");
  command.flag("--json", options.json, "Print one JSON object in place of the tables");
}

}  // namespace dechirp
