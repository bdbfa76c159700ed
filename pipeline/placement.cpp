#include "pipeline/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "dechirp/error.hpp"
#include "kernels/opencl/like_streams.hpp"
#include "kernels/operations/chain.hpp"
#include "pipeline/planning/memory.hpp"

namespace dechirp {
namespace {

struct StreamCost {
  Settings* stream = nullptr;
  double trial_samples_per_s = 0;
  double host_bytes = 0;
};

StreamCost cost_of(Settings& stream) {
  const std::vector<SearchPlan> plans = outline_searches(stream);
  StreamCost cost{&stream, stream.input.sample_rate_hz, estimate_memory(stream, plans).total()};
  for (const SearchPlan& plan : plans) {
    if (plan.role != SearchPlan::Role::detections) continue;
    cost.trial_samples_per_s +=
        trial_samples_per_frame(plan.bank, stream.input.channels) * plan.passband.sample_rate_hz / plan.bank.hop;
  }
  return cost;
}

void check_total_memory(const std::vector<StreamCost>& costs) {
  double bytes = 0;
  for (const StreamCost& cost : costs) bytes += cost.host_bytes;
  const MemoryLimit limit = machine_memory();
  if (bytes <= limit.bytes) return;
  throw InputError(
      fmt::format("the {} streams need about {} of memory, more than the {} that {}.\n"
                  "Lower their buffer_s, or share them among several machines.",
                  costs.size(), show_bytes(bytes), show_bytes(limit.bytes), limit.imposed_by));
}

/// Each stream's own start says what is wrong if there is none.
std::vector<OpenClDevice> devices_for(const ComputeSettings& compute) {
  using enum ComputeSettings::Backend;
  if (compute.backend != automatic && compute.backend != opencl) return {};
  try {
    return opencl_devices();
  } catch (const BackendError&) {
    return {};
  }
}

/// The GPUs that it may use, or failing those, and only if it asks for OpenCL, the other devices.
std::vector<std::uint32_t> candidates_for(const ComputeSettings& compute, const std::vector<OpenClDevice>& devices) {
  if (compute.device_index && (*compute.device_index < devices.size() || compute.device.empty()))
    return {*compute.device_index};
  std::vector<std::uint32_t> candidates;
  for (std::uint32_t index = 0; index < devices.size(); ++index) {
    const OpenClDevice& device = devices[index];
    const bool is_of_use = device.is_gpu || (compute.backend == ComputeSettings::Backend::opencl &&
                                             (candidates.empty() || !devices[candidates.front()].is_gpu));
    if (is_of_use && device.unfit.empty() && device.name.find(compute.device) != std::string::npos)
      candidates.push_back(index);
  }
  return candidates;
}

/// Searches of one name come from one table.
bool are_alike(const Settings& one, const Settings& other) {
  const auto traits = [](const Settings& stream) {
    const InputSettings& input = stream.input;
    return std::tuple(stream.compute.device_index, input.format, input.channels, input.sideband, input.sample_rate_hz,
                      depends_on_center(stream) ? input.center_frequency_hz : 0);
  };
  return traits(one) == traits(other) &&
         std::ranges::equal(one.searches, other.searches, {}, &SearchSettings::name, &SearchSettings::name);
}

void join_like_streams(std::vector<Settings>& streams) {
  for (Settings& first : streams) {
    if (first.compute.like_streams) continue;
    const auto is_like = [&](const Settings& other) { return are_alike(first, other); };
    const auto like = std::make_shared<LikeStreams>(std::ranges::count_if(streams, is_like));
    for (Settings& other : streams) {
      if (is_like(other)) other.compute.like_streams = like;
    }
  }
}

}  // namespace

void place_streams(std::vector<Settings>& streams, const std::vector<Settings>& running) {
  if (streams.size() < 2) return;
  std::vector<StreamCost> costs;
  for (Settings& stream : streams) {
    stream.compute.streams_on_host = streams.size();
    costs.push_back(cost_of(stream));
  }
  check_total_memory(costs);
  std::ranges::stable_sort(costs, std::greater{}, &StreamCost::trial_samples_per_s);

  const std::vector<OpenClDevice> devices = devices_for(streams.front().compute);
  if (devices.empty()) return;
  std::map<std::uint32_t, double> work;
  std::map<std::uint32_t, std::uint32_t> users;
  const auto put = [&](const StreamCost& cost, std::uint32_t device) {
    cost.stream->compute.device_index = device;
    work[device] += cost.trial_samples_per_s;
    ++users[device];
  };
  // Those with no choice go first, so that the others make way for them.
  std::vector<std::pair<StreamCost, std::vector<std::uint32_t>>> free;
  for (const StreamCost& cost : costs) {
    std::vector<std::uint32_t> candidates = candidates_for(cost.stream->compute, devices);
    for (const Settings& old : running) {
      const std::optional<std::uint32_t> device = old.compute.device_index;
      if (old.input.name == cost.stream->input.name && device && std::ranges::count(candidates, *device) > 0)
        candidates = {*device};
    }
    if (candidates.size() == 1) put(cost, candidates.front());
    if (candidates.size() > 1) free.emplace_back(cost, candidates);
  }
  for (const auto& [cost, candidates] : free) {
    const double added = cost.trial_samples_per_s;
    put(cost, std::ranges::min(candidates, {}, [&](std::uint32_t device) {
          return (work[device] + added) / devices[device].compute_units;
        }));
  }
  for (Settings& stream : streams) {
    if (stream.compute.device_index)
      stream.compute.streams_on_device = std::max(users[*stream.compute.device_index], 1U);
  }
  join_like_streams(streams);
}

}  // namespace dechirp
