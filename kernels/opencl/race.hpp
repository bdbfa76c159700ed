#pragma once

#include <functional>

#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

/// Which of `count` rivals does the same work soonest on this device. `enqueue` queues that work for one of them. The
/// first is kept unless another is clearly faster, so that a tie is settled the same way at every start.
std::size_t fastest(const Device& device, std::size_t count, const std::function<void(std::size_t)>& enqueue);

}  // namespace dechirp::opencl
