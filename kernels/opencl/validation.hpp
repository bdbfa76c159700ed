#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/backend.hpp"

// A failing device may return anything, and the host indexes its tables by what comes back.
namespace dechirp::opencl {

/// Throws the BackendError for a bank that returned `what`.
[[noreturn]] void reject_results(const BankPlan& bank, std::string_view what);

/// Rejects results that no input could give, for a job that completed that many spans.
void validate(const BankPlan& bank, std::uint32_t spans, const BankResults& results);

}  // namespace dechirp::opencl
