#pragma once

#include <cstddef>
#include <functional>

#include "kernels/opencl/opencl.hpp"

namespace dechirp {

/// Where a block's samples and results lie.
enum class Buffers {
  /// Pageable host memory, and device buffers that are made and released for each block.
  per_block,
  pageable,
  /// As the OpenCL back end has them.
  pinned
};

struct RoundTrip {
  std::string device;
  /// The time to upload a block of `bytes`, a multiple of 1024, square its samples, and download as many bytes.
  /// Blocks start a millisecond apart, for `seconds` and three blocks at least.
  std::function<double(Buffers buffers, std::size_t bytes, double seconds)> median_us;
};

/// It and what it returns throw BackendError, also for a wrong answer.
RoundTrip make_round_trip(const OpenClOptions& options);

}  // namespace dechirp
