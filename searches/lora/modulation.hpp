#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

// A LoRa packet is chirps of one length, which each sweep the channel once:
//
//   / / / / / / / /   /' /'      \ \ `        /' /' /' ...
//   preamble          sync word  delimiter    payload
//
// The preamble's chirps start at the channel's edge. The delimiter is 2.25 chirps the other way. Any other chirp is a
// symbol, which starts inside the channel and wraps around. With inverted IQ all of them sweep the other way.
namespace dechirp::lora {

struct Setting {
  std::uint32_t spreading_factor = 0;
  double bandwidth_hz = 0;

  [[nodiscard]] std::uint32_t chips() const { return 1U << spreading_factor; }
  [[nodiscard]] double chirp_s() const { return chips() / bandwidth_hz; }
  [[nodiscard]] double bin_hz() const { return bandwidth_hz / chips(); }
  [[nodiscard]] double rate_hz_per_s() const { return bandwidth_hz * bin_hz(); }
  bool operator==(const Setting&) const = default;
};

/// Where a packet's chirps are taken to lie. Times are the Receiver's, and frequencies are from the passband's 0 Hz.
struct Train {
  Setting setting{};
  /// 1 if the preamble rises, and -1 if it falls.
  int direction = 1;
  /// Of chirp 0.
  double start_s = 0;
  double center_hz = 0;

  [[nodiscard]] double time_s(double chirp) const { return start_s + chirp * setting.chirp_s(); }
  /// Later, and as far along in frequency. The chirps stay on their lines, and only their ends move.
  [[nodiscard]] Train slid(double chirps) const {
    return {setting, direction, time_s(chirps), center_hz + direction * chirps * setting.bandwidth_hz};
  }
  /// Where the line of chirp 0 crosses time 0.
  [[nodiscard]] double intercept_hz() const {
    return center_hz - direction * (setting.bandwidth_hz / 2 + setting.rate_hz_per_s() * start_s);
  }
};

/// Whether one preamble could be taken for the other: they are in one channel, and their chirps lie on the same lines.
inline bool share_lines(const Train& a, const Train& b, double tolerance_hz, double sample_rate_hz) {
  const auto [narrow_hz, wide_hz] = std::minmax(a.setting.bandwidth_hz, b.setting.bandwidth_hz);
  const double apart_hz = std::remainder(a.center_hz - b.center_hz, sample_rate_hz);
  const double aliased_hz = a.center_hz - b.center_hz - apart_hz;
  return a.direction == b.direction && a.setting.rate_hz_per_s() == b.setting.rate_hz_per_s() &&
         std::abs(apart_hz) < 1.1 * wide_hz &&
         std::abs(std::remainder(a.intercept_hz() - b.intercept_hz() - aliased_hz, narrow_hz)) <= tolerance_hz;
}

}  // namespace dechirp::lora
