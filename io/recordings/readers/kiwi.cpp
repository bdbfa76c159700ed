#include "io/recordings/readers/kiwi.hpp"

#include <spdlog/spdlog.h>

#include <cmath>

#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

constexpr long double kWeekS = 7 * 86400;
/// GPS weeks start on Sunday, 1970 on a Thursday, and GPS has been 18 s ahead of UTC since 2017.
constexpr long double kGpsWeekStartS = 3 * 86400 - 18;
/// From this age on, the receiver has no recent solution.
constexpr std::uint8_t kNoSolution = 254;
/// The name has the recording computer's time.
constexpr double kMostNameErrorS = 60;
/// Far less than a chunk, which is the least that can be lost.
constexpr double kKiwiJitterS = 5e-3;

}  // namespace

KiwiClock::KiwiClock(const FileLayout& layout, std::optional<std::int64_t> named_ns)
    : name_(layout.name),
      rate_hz_(layout.sample_rate_hz.value_or(1)),
      named_ns_(named_ns),
      stamps_(layout, {}, {.jitter_s = kKiwiJitterS}) {}

Segment KiwiClock::place(std::int64_t next_index, std::string_view chunk) {
  const long double of_week_s = field_at<std::uint32_t>(chunk, 2) + field_at<std::uint32_t>(chunk, 6) * 1e-9L;
  if (of_week_s == 0) return {next_index};
  const long double near_s = last_ns_ || named_ns_ ? last_ns_.value_or(named_ns_.value_or(0)) * 1e-9L : 2 * kWeekS;
  const long double week_s = kGpsWeekStartS + kWeekS * std::round((near_s - of_week_s - kGpsWeekStartS) / kWeekS);
  const std::optional<std::int64_t> time_ns = seconds_after(seconds_after(0, week_s), of_week_s);
  if (!time_ns) return {next_index};

  const bool has_fix = field_at<std::uint8_t>(chunk, 0) < kNoSolution;
  const bool is_same_clock = last_ns_ && has_fix == had_fix_;
  if (!is_same_clock) {
    const double error_s = (*time_ns - named_ns_.value_or(0)) * 1e-9 - next_index / rate_hz_;
    const bool contradicts_name = named_ns_ && std::abs(error_s) > kMostNameErrorS;
    // The first stamp may be left over from the receiver's last listener.
    if (contradicts_name && next_index == 0) return {next_index};
    if (contradicts_name && has_fix) {
      spdlog::warn("{}: its GPS time of week is {:+.0f} s from its name's time; using the name's", name_, error_s);
    }
    dated_ = named_ns_ && has_fix && !contradicts_name;
  }
  last_ns_ = time_ns;
  had_fix_ = has_fix;
  const Segment segment = is_same_clock ? stamps_.place(next_index, time_ns) : stamps_.note(next_index, time_ns);
  return dated_ ? segment : Segment{segment.index};
}

}  // namespace dechirp
