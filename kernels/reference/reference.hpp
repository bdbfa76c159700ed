#pragma once

#include <memory>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

/// The arithmetic written plainly, in double precision, on the calling thread. The others answer to it.
std::unique_ptr<Backend> make_reference_backend(const BackendPlan& plan);

}  // namespace dechirp
