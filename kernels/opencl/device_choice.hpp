#pragma once

#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

struct Candidate {
  OpenClDevice info;
  cl::Device device;
};

/// The best device that suits the options and can run the kernels. Throws BackendError, saying why, if there is none.
Candidate choose(const OpenClOptions& options);

}  // namespace dechirp::opencl
