#include "kernels/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/backend.hpp"

namespace dechirp {

std::vector<float> hann_window(std::uint32_t length) {
  std::vector<float> window(length);
  for (std::uint32_t n = 0; n < length; ++n) window[n] = std::pow(std::sin(std::numbers::pi * n / length), 2);
  return window;
}

std::uint32_t BankPlan::trial_count() const {
  return std::visit([](const auto& factors) { return factors.count(); }, trials);
}

std::uint32_t BankPlan::span_rows() const {
  if (!screen || screen->budget == 0) return trial_count();
  return std::min(screen->budget * screen->line_trials, screen->grid_trials) * (trial_count() / screen->grid_trials);
}

std::size_t BackendPlan::input_ring_samples() const {
  std::size_t reach = 0;
  for (const BankPlan& bank : banks) reach = std::max(reach, bank.tuner ? bank.tuner->taps.size() : bank.length);
  return std::bit_ceil(reach + input.slot_samples);
}

std::size_t BackendPlan::tuned_ring_samples(const BankPlan& bank) const {
  return std::bit_ceil(std::size_t{bank.length} + input.slot_samples / bank.tuner->decimation + 1);
}

double BackendPlan::simd_shared_bytes(std::uint32_t threads) const {
  constexpr double kScratchPerPoint = 44;
  constexpr double kMostScratch = 0x1p31;
  double longest = 1U << 14U;
  for (const BankPlan& bank : banks) longest = std::max<double>(longest, bank.length);
  const std::size_t per_channel =
      Backend::kSlots * input.slot_samples * input.format.bytes() + sizeof(Iq) * input_ring_samples();
  return static_cast<double>(per_channel) * input.channels +
         std::min(threads * kScratchPerPoint * longest, kMostScratch);
}

}  // namespace dechirp
