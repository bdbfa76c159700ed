#pragma once

#include <array>
#include <string_view>

namespace dechirp {

/// The fields that have their columns of CSV before `veto`, `sigma` and `stream`. Every other field comes after those,
/// so that no column ever moves.
inline constexpr std::array<std::string_view, 6> kFirstColumns{"rate_hz_per_s", "frequency_hz", "dm",
                                                               "width",         "replica",      "doppler_hz"};

}  // namespace dechirp
