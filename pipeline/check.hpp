#pragma once

#include "config/settings.hpp"

namespace dechirp {

/// Plans every search without touching a device. Throws InputError for an impossible plan.
void check_plan(const Settings& settings);

}  // namespace dechirp
