#pragma once

#include <memory>

#include "kernels/opencl/chain.hpp"

namespace dechirp::opencl {

/// For a bank whose chain is a ChirpFold.
std::unique_ptr<DeviceChain> make_device_chirp_fold(const DeviceChainSetup& setup);

}  // namespace dechirp::opencl
