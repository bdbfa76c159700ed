#pragma once

#include <array>
#include <string_view>

namespace dechirp::config {

/// A search has at most one of these.
inline constexpr std::array<std::string_view, 3> kThresholdKeys{"threshold_db", "threshold_sigma",
                                                                "false_alarms_per_hour"};

}  // namespace dechirp::config
