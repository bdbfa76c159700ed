#pragma once

#include <cstdint>

#include "kernels/plan.hpp"

// Bytes that a plan will take, from its lengths and counts alone: its tables need not be filled in yet.
namespace dechirp {

/// One copy of the bank's plan.
double plan_bytes(const BankPlan& bank);

/// The bank's own buffers in the SIMD back end.
double simd_bank_bytes(const BackendPlan& plan, const BankPlan& bank);
/// What all banks share there: the slots, the input's ring and the threads' scratch.
double simd_shared_bytes(const BackendPlan& plan, std::uint32_t threads);

/// The reference with that bank alone, on a frame at a time.
double reference_bytes(const BankPlan& bank, std::uint32_t channels);

}  // namespace dechirp
