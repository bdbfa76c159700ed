#include "io/recordings/utc.hpp"

#include <date/date.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <sstream>

#include "config/hints.hpp"

namespace dechirp {
namespace {

constexpr long double kMjdOf1970 = 40587;
constexpr long double kSecondsADay = 86400;

}  // namespace

std::optional<std::int64_t> seconds_after(std::optional<std::int64_t> time_ns, long double seconds) {
  if (!time_ns) return std::nullopt;
  const long double later = *time_ns + std::round(seconds * 1e9L);
  return later >= 0 && later < 0x1p63L ? std::optional(static_cast<std::int64_t>(later)) : std::nullopt;
}

std::optional<std::int64_t> mjd_to_ns(long double mjd) { return seconds_after(0, (mjd - kMjdOf1970) * kSecondsADay); }

double to_mjd(long double seconds_since_1970) {
  return static_cast<double>(kMjdOf1970 + seconds_since_1970 / kSecondsADay);
}

std::optional<std::int64_t> parse_utc_ns(std::string_view text) {
  std::string separated;
  if (text.size() >= 15 && (text[8] == 'T' || text[8] == 't')) {
    text = separated = fmt::format("{}-{}-{}:{}:{}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 5),
                                   text.substr(11, 2), text.substr(13));
  }
  // The seconds are read apart, since the library takes neither a leap second nor a tenth decimal.
  constexpr std::size_t kSecondsAt = 17;
  if (text.size() < kSecondsAt + 2) return std::nullopt;
  const std::size_t zone_at = std::min(text.find_first_not_of(".0123456789", kSecondsAt), text.size());
  const double seconds = config::parse_number(text.substr(kSecondsAt, zone_at - kSecondsAt)).value_or(61);
  std::string zone(config::trimmed(text.substr(zone_at)));
  // Python's isoformat() + "Z" gives an offset and a Z.
  if (zone.ends_with('Z') || zone.ends_with('z')) zone.pop_back();
  if (zone.empty() || zone == "UTC") zone = "+00";
  if (zone.size() == 6 && zone[3] == ':') zone.erase(3, 1);
  // The library overflows on an offset that lacks a digit.
  if ((zone.size() != 3 && zone.size() != 5) || zone.find_first_not_of("0123456789", 1) != std::string::npos)
    return std::nullopt;

  std::string rest(text.substr(0, kSecondsAt));
  for (const std::size_t separator : {4, 7, 10, 13, 16}) rest[separator] = '/';
  std::istringstream stream(rest + zone);
  date::sys_seconds minute;
  date::from_stream(stream, "%Y/%m/%d/%H/%M/%z", minute);
  if (!stream || stream.peek() != EOF || seconds >= 61) return std::nullopt;
  return seconds_after(seconds_after(0, minute.time_since_epoch().count()), seconds);
}

std::int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

std::string iso_timestamp(std::int64_t time_ns) {
  return date::format("%FT%TZ", date::sys_time<std::chrono::nanoseconds>(std::chrono::nanoseconds(time_ns)));
}

std::string file_timestamp(std::int64_t time_ns) {
  return date::format("%Y%m%dT%H%M%SZ", date::sys_seconds(std::chrono::seconds(time_ns / 1'000'000'000)));
}

}  // namespace dechirp
