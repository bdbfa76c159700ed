#include "io/zmq/stamp_check.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

/// A longer jump is a clock being set.
constexpr double kLongestOverflowS = 3600;
/// Each of two stamps was rounded to a nanosecond, perhaps twice.
constexpr double kStampErrorS = 2e-9;
/// A host's clock that is read in microseconds can be late by whole samples too, so the first few stamps get this much.
constexpr double kEarlyDoubtS = 90e-6;
constexpr int kStampsForTrust = 4;
constexpr double kJitterSigmas = 8;
constexpr double kStampsRemembered = 32;

}  // namespace

std::int64_t StampCheck::lost_samples(double late_s, double elapsed_s, double rate_hz) {
  if (std::abs(late_s) > kLongestOverflowS) return 0;
  const std::int64_t samples = std::llround(late_s * rate_hz);
  const bool is_whole = std::abs(late_s - static_cast<double>(samples) / rate_hz) <= kStampErrorS;
  const double doubt_s = exact_stamps_ < kStampsForTrust ? kEarlyDoubtS : kStampErrorS;
  if (counts_samples_ && is_whole && (std::abs(late_s) <= kStampErrorS || late_s > doubt_s)) {
    exact_stamps_ = std::min(exact_stamps_ + 1, kStampsForTrust);
    return late_s > doubt_s ? samples : 0;
  }

  counts_samples_ = false;
  const double jitter_s = kJitterSigmas * std::sqrt(variance_s2_);
  const double clock_error_s = kLargestClockError * elapsed_s;
  if (late_s > jitter_s + clock_error_s) return samples;
  // One step of the clock must not hide the gaps after it.
  const double error_s = std::min(std::abs(late_s), std::max(jitter_s, kAssumedJitterS));
  variance_s2_ += (error_s * error_s - variance_s2_) / kStampsRemembered;
  return 0;
}

}  // namespace dechirp
