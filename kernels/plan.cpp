#include "kernels/plan.hpp"

#include <algorithm>
#include <bit>

namespace dechirp {
namespace {

std::size_t count_of(const QuadraticPhases& trials) { return trials.rates.size(); }
std::size_t count_of(const PhaseFilters& trials) { return trials.dms.size(); }
std::size_t count_of(const MatchedFilters& trials) { return trials.dopplers.size() * trials.responses.size(); }

}  // namespace

std::uint32_t BankPlan::trial_count() const {
  return std::visit([](const auto& kind) { return count_of(kind); }, trials);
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
