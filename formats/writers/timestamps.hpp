#pragma once

#include <cstdint>
#include <string>

// Times are UTC, in nanoseconds since 1970.
namespace dechirp {

std::int64_t now_ns();
/// 2026-03-01T12:30:05.000000250Z
std::string iso_timestamp(std::int64_t time_ns);
/// 20260301T123005Z
std::string file_timestamp(std::int64_t time_ns);

}  // namespace dechirp
