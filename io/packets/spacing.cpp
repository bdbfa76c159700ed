#include "io/packets/spacing.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "signal/block.hpp"

namespace dechirp::packets {
namespace {

/// Of the short count.
constexpr std::int64_t kLap = 16;
/// Stamps that stand still, or come from a host that sends in bursts, are a whole packet out.
constexpr double kMostTrustedJitter = 0.75;
constexpr double kLargestAgreeingError = 0.65;
/// The worst error of stamps that jitter, as a multiple of their mean error, and at most.
constexpr double kWidestJitter = 5;
constexpr double kLargestJitteredError = 0.95;
/// One real jump must not look like much jitter.
constexpr double kLargestError = 2;
constexpr double kPacketsRemembered = 32;
constexpr double kJitterMargin = 8;
/// Even the worst stamps show an outage.
constexpr double kEvidentJumpS = 2;
/// Without stamps, a packet is taken to be up to this many behind the newest, and else ahead of it.
constexpr std::int64_t kMostBehindByCount = 4;

std::int64_t usual_samples(const Mark& from, const Mark& to) { return std::max(from.samples, to.samples); }

/// The step that `elapsed` samples make. Packets may differ in length.
double step_in(double elapsed, const Mark& from, const Mark& to) {
  const auto usual = static_cast<double>(usual_samples(from, to));
  if (elapsed == 0) return 0;
  return elapsed > 0 ? 1 + (elapsed - from.samples) / usual : (elapsed + to.samples) / usual - 1;
}

std::int64_t rounded_within(double number, std::int64_t limit) {
  return std::llround(std::clamp<double>(number, -limit, limit));
}

}  // namespace

std::int64_t Spacing::counted_step(const Mark& from, const Mark& to) const {
  const unsigned spare = 64 - counting_.bits;
  return static_cast<std::int64_t>((to.count - from.count) << spare) >> spare;
}

std::optional<double> Spacing::elapsed(const Mark& from, const Mark& to) const {
  if (!from.clock || !to.clock || from.clock == to.clock) return std::nullopt;
  const auto samples = static_cast<double>(*to.clock - *from.clock);
  if (jitter_ > kMostTrustedJitter && std::abs(samples) < kEvidentJumpS * sample_rate_hz_) return std::nullopt;
  return samples;
}

std::int64_t Spacing::step(const Mark& from, const Mark& to) const {
  const std::int64_t counted = counted_step(from, to);
  if (counting_.counts_samples) return rounded_within(step_in(static_cast<double>(counted), from, to), kFarthest);
  if (!counting_.is_short()) return std::clamp(counted, -kFarthest, kFarthest);
  const std::optional<double> samples = elapsed(from, to);
  if (!samples) return counted < -kMostBehindByCount ? counted + kLap : counted;
  const double timed = step_in(*samples, from, to);
  const std::int64_t nearest = counted + kLap * rounded_within((timed - counted) / kLap, kFarthest / kLap);
  // Two stamps and one count: this sender does not count.
  return nearest != 0 ? nearest : std::llround(timed);
}

std::int64_t Spacing::ambiguity(const Mark& from, const Mark& to) const {
  const bool shares_good_stamp =
      from.clock && from.clock == to.clock && learnt_from_ > 1 && jitter_ <= kMostTrustedJitter;
  return counting_.is_short() && !elapsed(from, to) && !shares_good_stamp ? kLap : 0;
}

double Spacing::stamp_error(const Mark& from, const Mark& to) const {
  const double timed = step_in(static_cast<double>(*to.clock - *from.clock), from, to);
  return std::abs(std::remainder(timed - static_cast<double>(counted_step(from, to)), kLap));
}

void Spacing::learn(const Mark& from, const Mark& to) {
  if (!from.clock || !to.clock || counted_step(from, to) != 1) return;
  learnt_from_ = std::min(learnt_from_ + 1, kPacketsRemembered);
  jitter_ += (std::min(stamp_error(from, to), kLargestError) - jitter_) / learnt_from_;
  if (learnt_from_ < kPacketsRemembered || jitter_ <= kMostTrustedJitter || std::exchange(warned_, true)) return;
  spdlog::warn(
      "the packets' stamps do not keep step with their samples, so a loss of 16 packets would go unseen; check "
      "the sample rate and the format");
}

bool Spacing::stamp_jumps(const Mark& from, const Mark& to, std::int64_t missing) const {
  const std::optional<double> samples = elapsed(from, to);
  return samples && std::abs(step_in(*samples, from, to) - 1 - missing) > 0.5 + kJitterMargin * jitter_;
}

bool Spacing::stamps_agree(const Mark& from, const Mark& to) const {
  return from.clock && to.clock && stamp_error(from, to) < kLargestAgreeingError;
}

/// A host that stalls and catches up also leaves stamps that disagree, but seldom leaps by a whole lap.
bool Spacing::leap_lasts(const Mark& before, const Mark& leapt, const Mark& after) const {
  if (stamps_agree(leapt, after)) return true;
  const double allowed = std::min(kWidestJitter * jitter_, kLargestJitteredError);
  return before.clock && after.clock && std::max(stamp_error(before, leapt), stamp_error(leapt, after)) < allowed;
}

std::int64_t Spacing::counted_gap(const Mark& from, const Mark& to, std::int64_t missing) const {
  if (counting_.counts_samples) return std::clamp(counted_step(from, to), from.samples, kMaxIndex) - from.samples;
  const std::int64_t usual = usual_samples(from, to);
  return std::min(missing, kMaxIndex / usual) * usual;
}

std::optional<std::int64_t> Spacing::stamped_gap(const Mark& from, const Mark& to) const {
  const std::optional<double> samples = elapsed(from, to);
  if (!samples) return std::nullopt;
  return rounded_within(std::max(*samples - from.samples, 0.0), kMaxIndex);
}

}  // namespace dechirp::packets
