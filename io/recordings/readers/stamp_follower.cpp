#include "io/recordings/readers/stamp_follower.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "signal/block.hpp"
#include "signal/stamp.hpp"

namespace dechirp {

StampFollower::StampFollower(const FileLayout& layout, const StreamClaims& claims, Precision precision)
    : name_(layout.name),
      // The stamps were made at the file's rate, even where the user corrects it.
      rate_hz_(layout.sample_rate_hz ? layout.sample_rate_hz : claims.settle(&StreamFacts::sample_rate_hz)),
      precision_(precision) {}

Segment StampFollower::note(std::int64_t index, std::optional<std::int64_t> time_ns) {
  if (time_ns || index < last_.index) last_ = {index, time_ns};
  return {index, time_ns};
}

Segment StampFollower::place(std::int64_t next_index, std::optional<std::int64_t> time_ns) {
  if (!time_ns || !last_.time_ns || !rate_hz_ || next_index < last_.index) return note(next_index, time_ns);
  const long double counted_s = (next_index - last_.index) / static_cast<long double>(*rate_hz_);
  const long double late_s = (*time_ns - *last_.time_ns) * 1e-9L - counted_s;
  const long double clock_error_s = kLargestClockError * counted_s + 1.5 / *rate_hz_;
  const long double index = next_index + std::round(late_s * *rate_hz_);

  // Rounding alone rarely makes a stamp late by most of its unit, and a short burst in the next second often does.
  if (late_s > clock_error_s + std::max(0.9 * precision_.unit_s, precision_.jitter_s)) {
    if (index > kMaxIndex) refuse_file(name_, fmt::format("its times span more than {} samples", kMaxIndex));
    return note(static_cast<std::int64_t>(index), time_ns);
  }
  if (*last_.time_ns - *time_ns > 1e9 * precision_.jitter_s) {
    spdlog::warn("{}: its time steps back by {:.6g} s at index {}", name_, static_cast<double>(-late_s), next_index);
    return note(static_cast<std::int64_t>(std::max(std::min(index, next_index - 1.0L), 0.0L)), time_ns);
  }
  const bool is_rounding = std::abs(late_s) < precision_.unit_s;
  if (std::abs(late_s) > clock_error_s + std::min(precision_.unit_s, precision_.jitter_s) &&
      !std::exchange(warned_, true)) {
    spdlog::warn(
        "{}: at index {} its time differs from the count of samples by {:+.3g} s; taking such samples to follow on",
        name_, next_index, static_cast<double>(late_s));
  }
  // Counting samples then tells the time better than the stamp does.
  if (is_rounding || time_ns == last_.time_ns) return {next_index};
  return note(next_index, time_ns);
}

}  // namespace dechirp
