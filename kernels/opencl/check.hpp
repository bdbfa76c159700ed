#pragma once

#include <random>
#include <vector>

#include "kernels/opencl/device.hpp"

// What the start-up checks share.
namespace dechirp::opencl {

/// Real values, and always the same ones.
inline std::vector<Iq> random_frame(std::size_t length) {
  std::minstd_rand random;
  std::vector<Iq> frame(length);
  for (Iq& x : frame) x = std::uniform_real_distribution(-1.0F, 1.0F)(random);
  return frame;
}

/// A buffer that lasts no longer than a check, and so is not counted.
template <class Value>
cl::Buffer scratch(const Device& device, std::size_t count, Value value) {
  cl::Buffer buffer(device.context(), CL_MEM_READ_WRITE, count * sizeof value);
  device.queue().enqueueFillBuffer(buffer, value, 0, count * sizeof value);
  return buffer;
}

template <class Value>
std::vector<Value> download(const Device& device, const cl::Buffer& buffer, std::size_t count) {
  std::vector<Value> values(count);
  device.queue().enqueueReadBuffer(buffer, CL_TRUE, 0, count * sizeof(Value), values.data());
  return values;
}

/// Whether each value differs from `expected(i)` by at most 1e-4 of the largest of those.
template <class Value, class Expected>
bool agree(const std::vector<Value>& values, Expected expected) {
  double largest = 0;
  for (std::size_t i = 0; i < values.size(); ++i) largest = std::max<double>(largest, std::abs(expected(i)));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!(std::abs(values[i] - expected(i)) <= 1e-4 * largest)) return false;
  }
  return true;
}

}  // namespace dechirp::opencl
