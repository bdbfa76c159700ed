#pragma once

#include <array>
#include <cstdint>

// GPS seconds run without leaps, as VDIF's do. These hold from 1999 until a leap second after that of 2016.
namespace dechirp::packets {

/// POSIX time less GPS time, in 1999.
inline constexpr std::int64_t kGpsOffsetS = 315'964'800 - 13;
/// The POSIX second after each leap since.
inline constexpr std::array<std::int64_t, 5> kLeapsS{1'136'073'600, 1'230'768'000, 1'341'100'800, 1'435'708'800,
                                                     1'483'228'800};

constexpr std::int64_t gps_to_posix_s(std::int64_t gps_s) {
  std::int64_t posix_s = gps_s + kGpsOffsetS;
  for (const std::int64_t leap_s : kLeapsS) posix_s -= posix_s >= leap_s ? 1 : 0;
  return posix_s;
}

constexpr std::int64_t posix_to_gps_s(std::int64_t posix_s) {
  std::int64_t gps_s = posix_s - kGpsOffsetS;
  for (const std::int64_t leap_s : kLeapsS) gps_s += posix_s >= leap_s ? 1 : 0;
  return gps_s;
}

inline constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

}  // namespace dechirp::packets
