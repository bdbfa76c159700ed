#include "kernels/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/backend.hpp"
#include "kernels/operations/chain.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp {

std::vector<float> hann_window(std::uint32_t length) {
  std::vector<float> window(length);
  for (std::uint32_t n = 0; n < length; ++n) window[n] = std::pow(std::sin(std::numbers::pi * n / length), 2);
  return window;
}

std::int64_t BankPlan::decimation() const { return channeliser ? channeliser->length : tuner ? tuner->decimation : 1; }

std::int64_t BankPlan::filter_samples() const {
  return channeliser ? 2 * channeliser->reach() + 1 : tuner ? std::ssize(tuner->taps) : 0;
}

std::uint32_t BankPlan::trial_count() const {
  if (chain) return chain->trial_count;
  return std::visit([](const auto& factors) { return factors.count(); }, trials);
}

std::uint32_t BankPlan::span_rows() const {
  if (!screen || screen->budget == 0) return trial_count();
  return std::min(screen->budget * screen->line_trials, screen->grid_trials) * (trial_count() / screen->grid_trials);
}

std::size_t BackendPlan::input_ring_samples() const {
  std::size_t reach = 0;
  for (const BankPlan& bank : banks)
    reach = std::max<std::size_t>(reach, bank.filter_samples() > 0 ? bank.filter_samples()
                                         : input.carries_powers()  ? 0
                                                                   : bank.length);
  return std::bit_ceil((reach + input.slot_samples) * ring_values(input));
}

std::size_t BackendPlan::input_ring_spectra() const {
  std::size_t reach = 1;
  for (const BankPlan& bank : banks) reach = std::max<std::size_t>(reach, bank.chain ? bank.chain->spectra : 0);
  return reach - 1 + input.slot_samples;
}

std::size_t BackendPlan::tuned_ring_samples(const BankPlan& bank) const {
  return std::bit_ceil(std::size_t{bank.length} + input.slot_samples / bank.tuner->decimation + 1);
}

double BackendPlan::simd_shared_bytes(std::uint32_t threads) const {
  constexpr double kScratchPerPoint = 44;
  constexpr double kMostScratch = 0x1p31;
  // A screen's coherent test keeps every segment's transform, for each polarisation.
  constexpr double kTransformsPerPoint = 17;
  double scratch = kScratchPerPoint * (1U << 14U);
  for (const BankPlan& bank : banks) {
    if (bank.chain) continue;
    const double kept = bank.screen && bank.rows_are_spectra() ? input.channels - 1 : 0;
    const double points = bank.screen ? std::bit_ceil(bank.length) : bank.length;
    scratch = std::max(scratch, (kScratchPerPoint + kept * kTransformsPerPoint) * points);
  }
  const std::size_t ring = input.carries_powers() ? 0 : sizeof(Iq) * input_ring_samples() * ring_count(input);
  return static_cast<double>(Backend::kSlots * input.slot_samples * input.sample_bytes() + ring) +
         std::min(threads * scratch, kMostScratch);
}

}  // namespace dechirp
