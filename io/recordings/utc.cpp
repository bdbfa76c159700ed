#include "io/recordings/utc.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <ctime>

namespace dechirp {
namespace {

constexpr std::int64_t kNsInASecond = 1'000'000'000;

/// The number that `count` digits at `offset` spell, or -1.
int digits_at(std::string_view text, std::size_t offset, std::size_t count) {
  if (offset + count > text.size()) return -1;
  int number = 0;
  for (const char digit : text.substr(offset, count)) {
    if (digit < '0' || digit > '9') return -1;
    number = 10 * number + (digit - '0');
  }
  return number;
}

/// How many seconds a zone such as "Z" or "+01:00" is ahead of UTC.
std::optional<int> zone_offset_s(std::string_view zone) {
  if (zone.empty() || zone == "Z" || zone == "z") return 0;
  const int hours = digits_at(zone, 1, 2);
  const int minutes = digits_at(zone, 4, 2);
  if (zone.size() != 6 || (zone[0] != '+' && zone[0] != '-') || hours < 0 || minutes < 0) return std::nullopt;
  return (zone[0] == '+' ? 60 : -60) * (60 * hours + minutes);
}

std::int64_t ns_past_second(std::int64_t time_ns) { return (time_ns % kNsInASecond + kNsInASecond) % kNsInASecond; }

std::tm calendar_time(std::int64_t time_ns) {
  const std::time_t seconds = time_ns / kNsInASecond - (time_ns % kNsInASecond < 0 ? 1 : 0);
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  return fields;
}

}  // namespace

std::optional<std::int64_t> utc_ns(const CalendarTime& time) {
  const auto within = [](int value, int least, int most) { return value >= least && value <= most; };
  if (!within(time.year, 1970, 2261) || !within(time.month, 1, 12) || !within(time.day, 1, 31) ||
      !within(time.hour, 0, 23) || !within(time.minute, 0, 59) || !within(time.second, 0, 60)) {
    return std::nullopt;
  }
  const auto date = std::chrono::year(time.year) / time.month / time.day;
  if (!date.ok()) return std::nullopt;
  const std::int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  return (((days * 24 + time.hour) * 60 + time.minute) * 60 + time.second) * kNsInASecond;
}

std::optional<std::int64_t> seconds_after(std::optional<std::int64_t> time_ns, long double seconds) {
  if (!time_ns) return std::nullopt;
  const long double later = *time_ns + std::round(seconds * 1e9L);
  return later >= 0 && later < 0x1p63L ? std::optional(static_cast<std::int64_t>(later)) : std::nullopt;
}

std::optional<std::int64_t> parse_utc_ns(std::string_view text) {
  constexpr std::size_t kWholeSecondsLength = 19;
  const auto whole_ns = utc_ns({digits_at(text, 0, 4), digits_at(text, 5, 2), digits_at(text, 8, 2),
                                digits_at(text, 11, 2), digits_at(text, 14, 2), digits_at(text, 17, 2)});
  if (!whole_ns) return std::nullopt;
  text.remove_prefix(kWholeSecondsLength);
  long double fraction_s = 0;
  if (text.starts_with('.')) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
    for (std::size_t place = end - 1; place > 0; --place) fraction_s = (fraction_s + (text[place] - '0')) / 10;
    text.remove_prefix(end);
  }
  const std::optional<int> offset_s = zone_offset_s(text);
  return offset_s ? seconds_after(whole_ns, fraction_s - *offset_s) : std::nullopt;
}

std::int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

std::string iso_timestamp(std::int64_t time_ns) {
  const std::tm fields = calendar_time(time_ns);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &fields);
  return fmt::format("{}.{:09}Z", text.data(), ns_past_second(time_ns));
}

std::string file_timestamp(std::int64_t time_ns) {
  std::string text = iso_timestamp(time_ns);
  text.resize(text.find('.'));
  std::erase_if(text, [](char letter) { return letter == '-' || letter == ':'; });
  return text + 'Z';
}

}  // namespace dechirp
