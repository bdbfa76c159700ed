#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "config/settings.hpp"
#include "dumps/dumper.hpp"
#include "pipeline/excerpt.hpp"
#include "pipeline/planning/dump_window.hpp"

namespace dechirp {

/// The samples [first, end) of an epoch. The last of them may be still to come.
struct RequestedStretch {
  HeldEpoch epoch;
  std::int64_t first = 0;
  std::int64_t end = 0;
};

using WindowsAtCenter = std::function<const DumpWindows&(double center_frequency_hz)>;

/// Throws InputError, saying what the history does hold, if the request cannot be met.
RequestedStretch locate_request(const DumpRequest& request, const std::vector<HeldEpoch>& held,
                                const InputSettings& input, const WindowsAtCenter& windows);

}  // namespace dechirp
