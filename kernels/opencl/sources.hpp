#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace dechirp::opencl {

/// Macros that a program is compiled with.
using Defines = std::vector<std::pair<std::string_view, std::int64_t>>;

/// The text of cl/NAME.cl, which the build embeds.
std::string_view kernel_source(std::string_view name);

}  // namespace dechirp::opencl
