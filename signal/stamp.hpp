#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

namespace dechirp {

/// How far the clocks of a radio and of whatever stamps its samples may differ: two cheap crystals, at their opposite
/// limits.
inline constexpr double kLargestClockError = 200e-6;

/// The UTC that a sender gave to one sample.
struct Stamp {
  std::int64_t index = 0;
  std::int64_t time_ns = 0;

  /// Of another sample, unless that is out of range.
  [[nodiscard]] std::optional<std::int64_t> time_at(std::int64_t other, double sample_rate_hz) const {
    const long double time = time_ns + static_cast<long double>(other - index) * 1e9L / sample_rate_hz;
    if (std::abs(time) >= 0x1p63L - 1) return std::nullopt;
    return std::llround(time);
  }
  bool operator==(const Stamp&) const = default;
};

}  // namespace dechirp
