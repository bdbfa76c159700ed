#include "kernels/opencl/spectra_input.hpp"

#include "kernels/opencl/front_end.hpp"
#include "kernels/operations/line_bank.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kPowersPerItem = 8;
constexpr std::pair<const char*, double> kPowerLimits[] = {{"LARGEST_POWER", kLargestPower}};

/// Mirrors cl/unpack_spectra.cl.
struct SpectraJob {
  std::uint64_t ring_values, first_value;
  std::uint32_t component, inputs, channels, values;
};

}  // namespace

SpectraInput::SpectraInput(Device& device, const BackendPlan& plan)
    : input_(plan.input),
      ring_{device.filled(plan.input_ring_spectra() * input_.frequency_channels, 0.0F),
            static_cast<std::uint32_t>(plan.input_ring_spectra()), input_.frequency_channels},
      unpack_(device.kernel(
          device.build({"unpack", "unpack_spectra"}, {{"GROUP_SIZE", kGroupSize}, {"VALUES_PER_ITEM", kPowersPerItem}},
                       define_reals(kPowerLimits)),
          "unpack_spectra")) {}

void SpectraInput::unpack(const Job& job, const cl::Buffer& wire) {
  if (job.samples == 0) return;
  const SpectraJob spectra{.ring_values = std::uint64_t{ring_.spectra} * ring_.channels,
                           .first_value = std::uint64_t{ring_.place_of(job.position)} * ring_.channels,
                           .component = component_of(input_, job),
                           .inputs = input_.channels,
                           .channels = ring_.channels,
                           .values = job.samples * ring_.channels};
  unpack_({divide_up(spectra.values, kPowersPerItem * kGroupSize)}, spectra, wire, ring_.values);
}

}  // namespace dechirp::opencl
