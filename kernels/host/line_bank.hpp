#pragma once

#include <memory>

#include "kernels/host/chain.hpp"
#include "kernels/operations/line_bank.hpp"

namespace dechirp {

/// A bank of lines on the host. There is one of these for each sort of plane.
std::unique_ptr<HostChain> make_host_line_bank(const RunningBaseline& plane, const HostChainSetup& setup);
std::unique_ptr<HostChain> make_host_line_bank(const SmoothBandpass& plane, const HostChainSetup& setup);

}  // namespace dechirp
