#pragma once

#include <vector>

#include "config/settings.hpp"

namespace dechirp {

/// Gives a device to each of several streams that has none: the costliest first, each where it leaves the least load.
/// One that is `running` stays where it is. Each learns how many share its device and its host. Throws InputError for
/// impossible searches, or if all together need more memory than the machine has.
void place_streams(std::vector<Settings>& streams, const std::vector<Settings>& running = {});

}  // namespace dechirp
