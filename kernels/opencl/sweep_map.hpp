#pragma once

#include "kernels/opencl/chain.hpp"
#include "kernels/operations/sweep_map.hpp"

namespace dechirp::opencl {

/// For a bank whose chain is a SweepMap.
std::unique_ptr<DeviceChain> make_device_sweep_map(const DeviceChainSetup& setup);

}  // namespace dechirp::opencl
