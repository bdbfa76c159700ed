#include "kernels/plan.hpp"

#include <algorithm>
#include <bit>

namespace dechirp {

std::uint32_t BankPlan::trial_count() const {
  if (const auto* drift = std::get_if<DriftTrials>(&trials)) return drift->rates.size();
  if (const auto* dispersion = std::get_if<DispersionTrials>(&trials)) return dispersion->dms.size();
  const auto& replica = std::get<ReplicaTrials>(trials);
  return replica.dopplers.size() * replica.responses.size();
}

std::size_t BackendPlan::input_ring_samples() const {
  std::size_t reach = 0;
  for (const BankPlan& bank : banks) reach = std::max(reach, bank.tuner ? bank.tuner->taps.size() : bank.length);
  return std::bit_ceil(reach + input.slot_samples);
}

std::size_t BackendPlan::tuned_ring_samples(const BankPlan& bank) const {
  return std::bit_ceil(std::size_t{bank.length} + input.slot_samples / bank.tuner->decimation + 1);
}

}  // namespace dechirp
