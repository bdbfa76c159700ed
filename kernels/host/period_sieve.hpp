#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "kernels/operations/period_bank.hpp"

namespace dechirp {

/// Adds up some parts of a trial, from the start of the span. A missing cell is NaN. Sums of a plane are missing where
/// they are exactly 0, and what a part would take from before the span is 0.
using PartReader = std::function<void(std::span<const StoredPart> parts, std::span<float> sums)>;

/// Whether a job has a look, and that could show anything new. The results have the job's shares.
bool is_worth_a_look(const BankPlan& bank, const StoreJob& store, const PeriodResults& results);

/// Makes sources of the scores of a job's look, strongest first, and leaves them in the results.
void sift_periods(const PeriodBank& bank, const BankJob& job, const StoreJob& store,
                  std::span<const std::uint32_t> scores, const PartReader& read, PeriodResults& results);

}  // namespace dechirp
