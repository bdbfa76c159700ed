#include "kernels/opencl/front_end.hpp"

#include "kernels/host/sample_ring.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp::opencl {
namespace {

/// Mirrors cl/unpack.cl.
constexpr std::uint32_t kMissingComponent = static_cast<std::uint32_t>(Component::u8) + 1;
constexpr std::uint32_t kSamplesPerGroup = 2048;
constexpr std::size_t kTapsPerItem = 32;

Ring make_ring(Device& device, std::size_t samples, std::uint32_t channels, std::uint32_t streams) {
  return {device.filled(samples * channels * streams, kMissing<float>), static_cast<std::uint32_t>(samples - 1),
          streams};
}

}  // namespace

std::uint32_t component_of(const InputPlan& input, const Job& job) {
  return job.missing ? kMissingComponent : static_cast<std::uint32_t>(input.format.component);
}

FrontEnd::FrontEnd(Device& device, const BackendPlan& plan, std::uint32_t streams)
    : plan_(plan),
      unpack_(device.kernel("unpack")),
      tune_(device.kernel("tune")),
      input_(make_ring(device, plan.input.carries_powers() ? 1 : plan.input_ring_samples(), ring_count(plan.input),
                       streams)),
      unpack_jobs_(device, streams > 1 ? streams : 0) {
  for (std::size_t b = 0; b < plan.banks.size(); ++b) {
    const BankPlan& bank = plan.banks[b];
    if (!bank.tuner) continue;
    std::vector<Iq> taps;
    for (const double tap : bank.tuner->taps) {
      taps.emplace_back(tap * unwind(bank.tuner->shift * (taps.size() - bank.tuner->taps.size() / 2)));
    }
    tuned_.emplace(b, Tuned{device.upload(taps),
                            make_ring(device, plan.tuned_ring_samples(bank), plan.input.channels, streams),
                            {device, streams > 1 ? streams : 0}});
  }
}

Packed FrontEnd::packed(const StreamJob& job, const cl::Buffer& wire, std::uint32_t first_word) const {
  const InputPlan& input = plan_.input;
  return {{.component = component_of(input, *job.job),
           .sample_bytes = static_cast<std::uint32_t>(input.format.bytes()),
           .is_complex = input.format.is_complex,
           .channels = ring_count(input),
           .q_sign = input.conjugate ? -1.0F : 1.0F,
           .ring_mask = input_.mask,
           .position = static_cast<std::uint32_t>(job.job->position * ring_values(input)),
           .samples = static_cast<std::uint32_t>(job.job->samples * ring_values(input)),
           .stream = job.stream,
           .first_word = first_word},
          wire()};
}

void FrontEnd::unpack(std::span<const Packed> all, std::size_t slot, const cl::Buffer& summary) {
  const UnpackJob longest = std::ranges::max(all, {}, [](const Packed& one) { return one.job.samples; }).job;
  if (longest.samples == 0) return;
  cl_mem jobs = nullptr;
  if (all.size() > 1) {
    unpack_jobs_.begin(slot);
    for (const Packed& one : all) unpack_jobs_.add(one.job);
    jobs = unpack_jobs_.upload();
  }
  unpack_({divide_up(longest.samples, kSamplesPerGroup), all.size() * longest.channels}, longest, jobs,
          kSamplesPerGroup, all.front().wire, input_.samples, summary);
}

void FrontEnd::launch_idly() {
  UnpackJob nothing{};
  nothing.channels = 1;
  unpack_({}, nothing, cl_mem{}, kSamplesPerGroup, cl_mem{}, cl_mem{}, cl_mem{});
}

void FrontEnd::tune(std::size_t bank, std::span<const BankPart> parts, std::size_t slot) {
  const std::optional<Tuner>& tuner = plan_.banks[bank].tuner;
  if (!tuner) return;
  const auto job_of = [](const BankPart& part) { return TuneJob{part.job->first_tuned, part.job->tuned, part.stream}; };
  const TuneJob longest = job_of(std::ranges::max(parts, {}, [](const BankPart& part) { return part.job->tuned; }));
  if (longest.count == 0) return;
  Tuned& tuned = tuned_.at(bank);
  cl_mem jobs = nullptr;
  if (parts.size() > 1) {
    tuned.jobs.begin(slot);
    for (const BankPart& part : parts) tuned.jobs.add(job_of(part));
    jobs = tuned.jobs.upload();
  }
  const auto taps = static_cast<std::uint32_t>(tuner->taps.size());
  const std::uint32_t team = team_for(taps, kTapsPerItem);
  const std::uint32_t channels = plan_.input.channels;
  tune_({divide_up(longest.count, kGroupSize / team), parts.size() * channels}, longest, jobs, channels, input_.samples,
        input_.mask, tuned.taps, taps, tuner->decimation, tuner->shift, team, tuned.ring.samples, tuned.ring.mask);
}

}  // namespace dechirp::opencl
