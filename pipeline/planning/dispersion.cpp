#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/planning/steps.hpp"
#include "signal/delay_law.hpp"

namespace dechirp {

void plan_trials(const DispersionSettings& dispersion, SearchPlan& plan) {
  const Passband& band = plan.passband;
  const double center = plan.center_frequency_hz + band.offset_hz;
  if (center <= 0 || center + band.low_hz <= 0) {
    refuse(plan, fmt::format("dispersion needs the sky frequency, but the band starts at {} Hz. Set "
                             "input.center_frequency_hz, or a band that lies above 0 Hz.",
                             center + band.low_hz));
  }
  const EdgeDelays delays = plan.delays_per_dm();
  const double late = delays.late;
  const double early = delays.early;
  const double default_step = dispersion.min_width / (late + early);
  if (!std::isnormal(default_step) || default_step < 0) {
    refuse(plan, fmt::format("dispersion cannot be worked out across {:g} Hz at {:g} Hz. Check "
                             "input.center_frequency_hz.",
                             band.high_hz - band.low_hz, center));
  }
  PhaseFilters trials;
  trials.step = choose_trials(plan, "dm", dispersion.dm, default_step);
  trials.dms = plan.trials;

  const auto [least, most] = std::ranges::minmax(plan.trials);
  const auto margin = [](double delay) {
    return static_cast<std::uint32_t>(std::min(std::ceil(delay + std::max<double>(0.1 * delay, kLeastMargin)), 2e9));
  };
  trials.lead = plan.lead = margin(std::max({most * early, -least * late, 0.0}));
  plan.tail = margin(std::max({most * late, -least * early, 0.0}));
  const double largest = std::max(most, -least);
  choose_overlap_save(
      plan, dispersion.max_width,
      fmt::format("dm {:.6g} sweeps {:.0f} samples at {:g} MHz", largest, largest * (late + early), center / 1e6));
  plan.bank.trials = std::move(trials);
}

void tabulate_trials(const DispersionSettings& /*dispersion*/, SearchPlan& plan) {
  const Passband& band = plan.passband;
  const double center = plan.center_frequency_hz + band.offset_hz;
  auto& trials = std::get<PhaseFilters>(plan.bank.trials);
  for (std::uint32_t k = 0; k < plan.bank.length; ++k) {
    const double offset = static_cast<double>(signed_bin(k, plan.bank.length)) * band.sample_rate_hz / plan.bank.length;
    trials.turns_per_dm.push_back(turns_per_dm(std::clamp(offset, band.low_hz, band.high_hz), center));
  }
}

}  // namespace dechirp
