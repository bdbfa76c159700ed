#pragma once

#include <memory>

#include "kernels/opencl/chain.hpp"
#include "kernels/operations/period_bank.hpp"

namespace dechirp::opencl {

std::unique_ptr<DeviceChain> make_device_period_bank(const DeviceChainSetup& setup);

}  // namespace dechirp::opencl
