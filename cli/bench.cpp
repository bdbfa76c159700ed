#include <fmt/format.h>

#include <algorithm>

#include "cli/bench/benchmarks.hpp"
#include "cli/commands.hpp"
#include "kernels/opencl/opencl.hpp"
#include "pipeline/check.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

using namespace bench;

struct BenchOptions {
  std::string kind;
  std::optional<std::uint32_t> length;
  std::optional<std::uint32_t> trials;
  std::vector<std::string> backends;
  std::string device;
  double seconds = 1;
  bool no_libraries = false;
  bool json = false;
};

bool has_gpu() {
  try {
    return opencl_devices().front().is_gpu;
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
  if (work.length < kMinFftLength || work.length > kMaxFftLength) {
    throw InputError(
        fmt::format("--length is {}, but must be from {} to {}.", work.length, kMinFftLength, kMaxFftLength));
  }
  if (work.trials == 0) throw InputError("--trials is 0, but must be 1 or more.");
  check_plan(work.settings({}));
  return work;
}

int run_bench(const BenchOptions& options) {
  if (options.seconds < 0.001 || options.seconds > 3600) {
    throw InputError(fmt::format("--seconds is {}, but must be from 0.001 to 3600.", options.seconds));
  }
  Report report(options.json);
  const std::vector<Contender> contenders = choose_contenders(options, report);
  const bool has_chosen = !options.kind.empty() || options.length || options.trials;
  side_by_side(report, has_chosen ? std::vector{chosen_workload(options)} : standard_workloads(), contenders,
               options.seconds, !options.no_libraries);
  return report.finish();
}

}  // namespace

void add_bench(Command& program) {
  Command command =
      program.subcommand("bench", "Time the searches on this machine, beside banks built on cuFFT and FFTW");
  BenchOptions& options = command.runs(run_bench);
  command.option("--kind", options.kind, "Time one workload, not the standard ones: drift or dispersion");
  command.option("--length", options.length, "Its frame; 4096 for drift and 32768 for dispersion");
  command.option("--trials", options.trials, "Its trials; 2048 for drift and 8192 for dispersion");
  command.option("--backend", options.backends, "opencl, cpu-1 (one thread) or cpu; repeatable; all by default");
  command.option("--device", options.device, "Part of an OpenCL device's name");
  command.option("--seconds", options.seconds, "How long to time each figure");
  command.flag("--no-libraries", options.no_libraries, "Leave out the library banks");
  command.flag("--json", options.json, "Print one JSON object in place of the tables");
}

}  // namespace dechirp
