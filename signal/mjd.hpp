#pragma once

#include <cstdint>

namespace dechirp {

/// The Modified Julian Date, in UTC, of a time since 1970. It is good to a microsecond.
constexpr double mjd_of(std::int64_t time_ns, double later_s = 0) {
  constexpr long double kMjdOf1970 = 40587;
  return static_cast<double>(kMjdOf1970 + (static_cast<long double>(time_ns) / 1e9L + later_s) / 86400);
}

}  // namespace dechirp
