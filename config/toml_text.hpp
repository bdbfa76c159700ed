#pragma once

#include <string>
#include <string_view>

#include "config/document.hpp"

namespace dechirp::config {

/// Reads the value of a `--set` argument. One that is not TOML is text, unless it was plainly meant to be.
Node parse_argument(std::string_view text, const std::string& argument);

}  // namespace dechirp::config
