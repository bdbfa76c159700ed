#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"

namespace dechirp {

bool has_same_input(const Settings& running, const Settings& wanted);

/// The keys, such as "input.format", whose change from `running` to `wanted` takes a restart.
std::vector<std::string> restart_keys(const Settings& running, const Settings& wanted);

}  // namespace dechirp
