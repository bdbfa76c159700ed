#pragma once

#include <array>
#include <cstdint>

namespace dechirp {

inline constexpr int kGpsChips = 1023;
inline constexpr double kGpsChipRateHz = 1.023e6;
inline constexpr double kGpsL1Hz = 1575.42e6;

/// The L1 C/A code of satellite 1 to 32, as bits.
std::array<std::uint8_t, kGpsChips> gps_ca_code(int prn);

}  // namespace dechirp
