#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Times are nanoseconds since 1970. Those before it, or too late for 63 bits, count as unknown.
namespace dechirp {

std::optional<std::int64_t> seconds_after(std::optional<std::int64_t> time_ns, long double seconds);

/// From a Modified Julian Date.
std::optional<std::int64_t> mjd_to_ns(long double mjd);
double to_mjd(long double seconds_since_1970);

/// Reads "2025-11-15T17:34:32.232Z", with any separators or as "20251115T173432Z", with any number of decimals, and
/// with "Z", "UTC", an offset or no zone.
std::optional<std::int64_t> parse_utc_ns(std::string_view text);

std::int64_t now_ns();
/// 2026-03-01T12:30:05.000000250Z
std::string iso_timestamp(std::int64_t time_ns);
/// 20260301T123005Z
std::string file_timestamp(std::int64_t time_ns);

}  // namespace dechirp
