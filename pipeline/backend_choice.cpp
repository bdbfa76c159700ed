#include "pipeline/backend_choice.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "kernels/opencl/opencl.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/simd/simd.hpp"
#include "pipeline/background.hpp"
#include "pipeline/self_test.hpp"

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

Compute prepare(const BuildOrder& order, Compute::Place place) {
  const Settings& settings = *order.settings;
  BackendPlan plan = plan_backend(settings.input, *order.searches, place == Compute::Place::gpu ? kGpuJob : kCpuJob);
  if (settings.compute.compare) plan = with_probes(std::move(plan));
  return {order.settings, order.searches, std::move(plan), nullptr, place};
}

/// Throws BackendError, saying why, if there is none.
Compute::Place find_device(const BuildOrder& order, const OpenClOptions& options) {
  if (order.make_device) return Compute::Place::other_device;
  std::string names;
  for (const OpenClDevice& device : opencl_devices()) {
    if ((device.is_gpu || !options.require_gpu) && device.name.find(options.device) != std::string::npos) {
      return device.is_gpu ? Compute::Place::gpu : Compute::Place::other_device;
    }
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", device.name);
  }
  throw BackendError(fmt::format("there is no OpenCL {}{}, only {}", options.require_gpu ? "GPU" : "device",
                                 options.device.empty() ? "" : " with \"" + options.device + "\" in its name", names));
}

Compute start_on_host(const BuildOrder& order, const std::string& device_failure) {
  const ComputeSettings& choice = order.settings->compute;
  Compute compute = prepare(order, Compute::Place::host);
  compute.device_failure = device_failure;
  compute.backend = choice.backend == Choice::reference ? make_reference_backend(compute.plan)
                                                        : make_simd_backend(compute.plan, {.threads = choice.threads});
  // A stand-in has no time to lose, and nothing to fall back on.
  if (choice.backend != Choice::reference && device_failure.empty()) self_test(*compute.backend, compute.plan);
  return compute;
}

Compute start_chosen(const BuildOrder& order) {
  const ComputeSettings& choice = order.settings->compute;
  const bool is_auto = choice.backend == Choice::automatic;
  if (!is_auto && choice.backend != Choice::opencl) return start_on_host(order, "");
  if (!order.device_failure.empty()) return start_on_host(order, order.device_failure);

  const OpenClOptions options{.device = choice.device, .require_gpu = is_auto};
  Compute compute;
  try {
    compute = prepare(order, find_device(order, options));
    compute.backend = order.make_device ? order.make_device(compute.plan) : make_opencl_backend(compute.plan, options);
    self_test(*compute.backend, compute.plan);
    for (const bool timed : {true, false}) warm_up(compute, timed);
    return compute;
  } catch (const BackendError& error) {
    if (compute.backend) discard(std::move(compute.backend));
    const bool found = compute.place != Compute::Place::host;
    if (order.device_only || !(is_auto || (found && choice.failover))) throw;
    spdlog::warn("searching on the CPU, because {}: {}", found ? "the device failed" : "no GPU can be used",
                 error.what());
    return start_on_host(order, found && choice.failover ? error.what() : "");
  }
}

}  // namespace

Compute start_backend(const BuildOrder& order) {
  BuildOrder planned = order;
  if (!order.searches)
    planned.searches = std::make_shared<const std::vector<SearchPlan>>(plan_searches(*order.settings));
  Compute compute = start_chosen(planned);
  if (order.settings->compute.compare) {
    compute.plan.banks.resize(compute.searches->size());
    const bool enforces = compute.place != Compute::Place::host && order.settings->compute.failover;
    compute.backend = make_comparing_backend(std::move(compute.backend), compute.plan, order.comparisons, enforces);
  }
  return compute;
}

}  // namespace dechirp
