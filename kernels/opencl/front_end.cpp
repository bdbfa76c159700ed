#include "kernels/opencl/front_end.hpp"

#include "kernels/host/sample_ring.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp::opencl {
namespace {

/// Mirrors cl/unpack.cl.
constexpr std::uint32_t kMissingComponent = static_cast<std::uint32_t>(Component::u8) + 1;
constexpr std::uint32_t kSamplesPerGroup = 2048;
constexpr std::size_t kTapsPerItem = 32;

Ring make_ring(Device& device, std::size_t samples, std::uint32_t channels) {
  return {device.filled(samples * channels, kMissing<float>), static_cast<std::uint32_t>(samples - 1)};
}

}  // namespace

std::uint32_t component_of(const InputPlan& input, const Job& job) {
  return job.missing ? kMissingComponent : static_cast<std::uint32_t>(input.format.component);
}

FrontEnd::FrontEnd(Device& device, const BackendPlan& plan)
    : plan_(plan),
      unpack_(device.kernel("unpack")),
      tune_(device.kernel("tune")),
      input_(make_ring(device, plan.input.carries_powers() ? 1 : plan.input_ring_samples(), ring_count(plan.input))) {
  for (const BankPlan& bank : plan.banks) {
    Tuned& tuned = tuned_.emplace_back();
    if (!bank.tuner) continue;
    std::vector<Iq> taps;
    for (const double tap : bank.tuner->taps) {
      taps.emplace_back(tap * unwind(bank.tuner->shift * (taps.size() - bank.tuner->taps.size() / 2)));
    }
    tuned = {device.upload(taps), make_ring(device, plan.tuned_ring_samples(bank), plan.input.channels)};
  }
}

Packed FrontEnd::packed(const Job& job, const cl::Buffer& wire) const {
  const InputPlan& input = plan_.input;
  return {{.component = component_of(input, job),
           .sample_bytes = static_cast<std::uint32_t>(input.format.bytes()),
           .is_complex = input.format.is_complex,
           .channels = ring_count(input),
           .q_sign = input.conjugate ? -1.0F : 1.0F,
           .ring_mask = input_.mask,
           .position = static_cast<std::uint32_t>(job.position * ring_values(input)),
           .samples = static_cast<std::uint32_t>(job.samples * ring_values(input))},
          wire()};
}

void FrontEnd::unpack(const Packed& packed, const cl::Buffer& summary) {
  if (packed.job.samples == 0) return;
  unpack_({divide_up(packed.job.samples, kSamplesPerGroup), packed.job.channels}, packed.job, kSamplesPerGroup,
          packed.wire, input_.samples, summary);
}

void FrontEnd::launch_idly() { unpack_({}, UnpackJob{}, kSamplesPerGroup, cl_mem{}, cl_mem{}, cl_mem{}); }

void FrontEnd::tune(std::size_t bank, const BankJob& job) {
  const std::optional<Tuner>& tuner = plan_.banks[bank].tuner;
  if (!tuner || job.tuned == 0) return;
  const Tuned& tuned = tuned_[bank];
  const auto taps = static_cast<std::uint32_t>(tuner->taps.size());
  const std::uint32_t team = team_for(taps, kTapsPerItem);
  tune_({divide_up(job.tuned, kGroupSize / team), plan_.input.channels}, input_.samples, input_.mask, tuned.taps, taps,
        tuner->decimation, tuner->shift, job.first_tuned, job.tuned, team, tuned.ring.samples, tuned.ring.mask);
}

}  // namespace dechirp::opencl
