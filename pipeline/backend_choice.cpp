#include "pipeline/backend_choice.hpp"

#include <spdlog/spdlog.h>

#include <limits>

#include "kernels/opencl/like_streams.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/simd/simd.hpp"
#include "pipeline/self_test.hpp"

namespace dechirp {
namespace {

using Choice = ComputeSettings::Backend;

std::uint32_t threads_for(const ComputeSettings& compute) {
  return compute.threads > 0 ? compute.threads : std::max(usable_cores() / compute.streams_on_host, 1U);
}

Compute prepare(const BuildOrder& order, Compute::Place place,
                double device_bytes = std::numeric_limits<double>::infinity(), std::uint32_t sharers = 1) {
  const Settings& settings = *order.settings;
  const double job = place == Compute::Place::gpu ? kGpuJobTrialSamples : kCpuJobTrialSamples;
  const std::uint32_t threads = threads_for(settings.compute);
  const double samples = place == Compute::Place::host ? threads * kThreadJobSamples : kLargestJobSamples;
  BackendPlan plan = plan_backend(settings.input, *order.searches, job, device_bytes, samples, sharers);
  if (settings.compute.compare) plan = with_probes(std::move(plan));
  return {order.settings, order.searches, std::move(plan), nullptr, place};
}

/// Throws BackendError, saying why, if there is no such device.
Compute prepare_for_device(const BuildOrder& order, const OpenClOptions& options) {
  if (order.make_device) return prepare(order, Compute::Place::other_device);
  const OpenClDevice device = choose_opencl_device(options);
  const Compute::Place place = device.is_gpu ? Compute::Place::gpu : Compute::Place::other_device;
  const double own_bytes = static_cast<double>(device.global_memory_bytes) / options.streams;
  Compute alone = prepare(order, place, own_bytes);
  const std::shared_ptr<LikeStreams>& like = order.settings->compute.like_streams;
  const std::uint32_t sharers = like ? like->group_size(alone.plan, device) : 1;
  return sharers > 1 ? prepare(order, place, own_bytes, sharers) : std::move(alone);
}

Compute start_on_host(const BuildOrder& order, const std::string& device_failure) {
  const ComputeSettings& choice = order.settings->compute;
  Compute compute = prepare(order, Compute::Place::host);
  compute.device_failure = device_failure;
  compute.backend = choice.backend == Choice::reference
                        ? make_reference_backend(compute.plan)
                        : make_simd_backend(compute.plan, {.threads = threads_for(choice)});
  // A stand-in has no time to lose, and nothing to fall back on.
  if (choice.backend != Choice::reference && device_failure.empty()) self_test(*compute.backend, compute.plan);
  return compute;
}

Compute start_chosen(const BuildOrder& order) {
  const ComputeSettings& choice = order.settings->compute;
  const bool is_auto = choice.backend == Choice::automatic;
  if (!is_auto && choice.backend != Choice::opencl) return start_on_host(order, "");
  if (!order.device_failure.empty()) return start_on_host(order, order.device_failure);

  const OpenClOptions options{.device = choice.device,
                              .index = choice.device_index,
                              .require_gpu = is_auto,
                              .streams = choice.streams_on_device,
                              .failed_at = order.device_failed_at};
  Compute compute;
  try {
    compute = prepare_for_device(order, options);
    compute.backend = order.make_device     ? order.make_device(compute.plan)
                      : choice.like_streams ? choice.like_streams->make_backend(compute.plan, options)
                                            : make_opencl_backend(compute.plan, options);
    self_test(*compute.backend, compute.plan);
    return compute;
  } catch (const BackendError& error) {
    if (compute.backend) order.workers->discard(std::move(compute.backend));
    const bool found = order.had_device || compute.place != Compute::Place::host;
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
