#pragma once

#include <string_view>

namespace dechirp::opencl {

/// The text of cl/NAME.cl, which the build embeds.
std::string_view kernel_source(std::string_view name);

}  // namespace dechirp::opencl
