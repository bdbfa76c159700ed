#include "pipeline/backend_choice.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "kernels/opencl/opencl.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/simd/simd.hpp"

namespace dechirp {
namespace {

using Choice = ComputeSettings::Backend;

/// Trial-samples in a full job: a few milliseconds of a GPU, and a few tens of one core.
constexpr double kGpuJob = 0x1p30;
constexpr double kCpuJob = 0x1p26;

/// Drivers finish compiling, and commit memory, when a kernel first runs. Searches one span of nothing in each bank.
void warm_up(Compute& compute, bool timed) {
  std::vector<std::uint32_t> frames_left;
  for (const BankPlan& bank : compute.plan.banks) frames_left.push_back(bank.integrate);
  while (std::ranges::max(frames_left) > 0) {
    Job job{.samples = 1, .missing = true, .timed = timed};
    for (std::size_t b = 0; b < frames_left.size(); ++b) {
      const BankPlan& bank = compute.plan.banks[b];
      job.banks.push_back({.tuned = bank.tuner ? 1U : 0U, .frames = std::min(frames_left[b], bank.max_frames)});
      frames_left[b] -= job.banks.back().frames;
    }
    compute.backend->submit(job);
    while (compute.backend->collect(std::chrono::seconds(1)) == nullptr) {
    }
  }
}

BackendPlan plan_for(const Settings& settings, const std::vector<SearchPlan>& searches, double job_trial_samples) {
  BackendPlan plan = plan_backend(settings.input, searches, job_trial_samples);
  return settings.compute.compare ? with_probes(std::move(plan)) : plan;
}

Compute start_opencl(const Settings& settings, const std::vector<SearchPlan>& searches) {
  const OpenClOptions options{.device = settings.compute.device,
                              .require_gpu = settings.compute.backend == Choice::automatic};
  const bool has_gpu = opencl_devices().front().is_gpu;
  Compute compute{plan_for(settings, searches, has_gpu ? kGpuJob : kCpuJob), nullptr};
  compute.backend = make_opencl_backend(compute.plan, options);
  for (const bool timed : {true, false}) warm_up(compute, timed);
  return compute;
}

Compute start_chosen(const Settings& settings, const std::vector<SearchPlan>& searches) {
  const Choice choice = settings.compute.backend;
  if (choice == Choice::opencl) return start_opencl(settings, searches);
  if (choice == Choice::automatic) {
    try {
      return start_opencl(settings, searches);
    } catch (const BackendError& error) {
      spdlog::warn("searching on the CPU, because no GPU can be used: {}", error.what());
    }
  }
  Compute compute{plan_for(settings, searches, kCpuJob), nullptr};
  compute.backend = choice == Choice::reference
                        ? make_reference_backend(compute.plan)
                        : make_simd_backend(compute.plan, {.threads = settings.compute.threads});
  return compute;
}

}  // namespace

Compute start_backend(const Settings& settings, const std::vector<SearchPlan>& searches, ComparisonLog& comparisons) {
  Compute compute = start_chosen(settings, searches);
  if (settings.compute.compare) {
    compute.plan.banks.resize(searches.size());
    compute.backend = make_comparing_backend(std::move(compute.backend), compute.plan, comparisons);
  }
  return compute;
}

}  // namespace dechirp
