#include "kernels/memory_estimate.hpp"

#include <algorithm>

#include "kernels/backend.hpp"

namespace dechirp {
namespace {

double replica_count(const BankPlan& bank) {
  const auto* replica = std::get_if<MatchedFilters>(&bank.trials);
  return replica == nullptr ? 0 : static_cast<double>(replica->responses.size());
}

double tap_count(const BankPlan& bank) { return bank.tuner ? static_cast<double>(bank.tuner->taps.size()) : 0; }

}  // namespace

double plan_bytes(const BankPlan& bank) {
  // A window, a table of phases or the responses, and the mask.
  const double per_point = sizeof(Iq) * std::max(replica_count(bank), 1.0) + 1;
  return per_point * bank.length + sizeof(double) * bank.trial_count() + sizeof(float) * tap_count(bank);
}

double simd_bank_bytes(const BackendPlan& plan, const BankPlan& bank) {
  // Of complex points, in frames: twiddles, orders and windows; what is conditioned and staged; the trials' factors.
  constexpr double kTables = 3.5;
  constexpr double kPerChannelTables = 2;
  constexpr std::uint32_t kLeastSteppedTrials = 64;
  const double channels = plan.input.channels;
  const double held = kPerChannelTables + (1 + Backend::kSlots) * bank.max_frames + bank.integrate - 1;
  const double steps = bank.trial_count() >= kLeastSteppedTrials ? bank.integrate : 0;
  const double frames = kTables + channels * held + (replica_count(bank) > 0 ? replica_count(bank) : steps);
  const double ring = bank.tuner ? channels * static_cast<double>(plan.tuned_ring_samples(bank)) : 0;
  const double row_cells = bank.returns_rows() ? 1.0 * bank.max_spans() * bank.trial_count() * bank.cells : 0;
  const double levels = channels * (bank.max_frames + kNoiseFrames) * kMaxSegments;
  return sizeof(Iq) * (frames * bank.length + ring + tap_count(bank)) +
         sizeof(float) * (Backend::kSlots * row_cells + levels) + 2 * sizeof(double) * bank.trial_count();
}

double simd_shared_bytes(const BackendPlan& plan, std::uint32_t threads) {
  constexpr double kScratchPerPoint = 44;
  constexpr double kMostScratch = 0x1p31;
  double longest = 1U << 14U;
  for (const BankPlan& bank : plan.banks) longest = std::max<double>(longest, bank.length);
  const InputPlan& input = plan.input;
  const std::size_t per_channel =
      Backend::kSlots * input.slot_samples * input.format.bytes() + sizeof(Iq) * plan.input_ring_samples();
  return static_cast<double>(per_channel) * input.channels +
         std::min(threads * kScratchPerPoint * longest, kMostScratch);
}

double reference_bytes(const BankPlan& bank, std::uint32_t channels) {
  constexpr double kPerPoint = 56;
  constexpr double kPerChannelPoint = 96;
  return (kPerPoint + kPerChannelPoint * channels) * bank.length + (16 + 32.0 * channels) * tap_count(bank);
}

}  // namespace dechirp
