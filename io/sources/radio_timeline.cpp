#include "io/sources/radio_timeline.hpp"

#include <algorithm>
#include <cmath>

#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

constexpr std::int64_t kStartOf2010Ns = 1'262'304'000'000'000'000;
/// A radio's clock that gains more than this on the host's between two transfers has been set, and lost no samples.
constexpr double kLongestClockGainS = 60;

}  // namespace

void RadioTimeline::note_reopening() {
  interrupted_ = true;
  if (hardware_ && hardware_->ns < kStartOf2010Ns) hardware_.reset();
}

std::optional<std::int64_t> RadioTimeline::lost_by_hardware(const Arrival& arrival) const {
  if (!hardware_ || !arrival.hardware_ns || !fresh_s_) return std::nullopt;
  const long double elapsed_s = (static_cast<long double>(*arrival.hardware_ns) - hardware_->ns) / 1e9L;
  if (elapsed_s <= 0 || elapsed_s > arrival.host_s - *fresh_s_ + kLongestClockGainS) return std::nullopt;
  const std::int64_t lost = hardware_->index + std::llround(elapsed_s * rate_hz_) - next_index_;
  // Some drivers round their timestamps to microseconds.
  const double rounding = interrupted_ ? 0 : std::floor(1e-6 * rate_hz_ + 0.5);
  return lost > rounding ? lost : 0;
}

/// A transfer can only be late, so of a second's transfers the least late one tells the time. If none had to be waited
/// for they may all be a backlog, though not for a minute on end.
std::int64_t RadioTimeline::compare_with_host(const Arrival& arrival, const Mark& utc) {
  constexpr double kLongestBacklogS = 60;
  constexpr std::int64_t kLeastStepNs = 500'000;
  const auto due_ns = seconds_after(utc.ns, (next_index_ - utc.index) / static_cast<long double>(rate_hz_));
  const std::int64_t late_ns = arrival.host_utc_ns - due_ns.value_or(arrival.host_utc_ns);
  const std::int64_t least_ns = std::min(late_ns, lateness_.least_ns.value_or(late_ns));
  lateness_ = {lateness_.samples + arrival.samples, least_ns, lateness_.any_fresh || arrival.fresh};
  if (static_cast<double>(lateness_.samples) < rate_hz_ * (lateness_.any_fresh ? 1 : kLongestBacklogS)) return 0;
  lateness_ = {};
  return std::abs(least_ns) < kLeastStepNs ? 0 : least_ns;
}

RadioTimeline::Place RadioTimeline::place(const Arrival& arrival) {
  Place place;
  const std::optional<std::int64_t> lost = lost_by_hardware(arrival);
  if (lost && !interrupted_ && stamps_ != Stamps::right) stamps_ = *lost == 0 ? Stamps::right : Stamps::wrong;
  if (lost && !ignores_stamps()) {
    place.lost = *lost;
  } else if (interrupted_ && fresh_s_) {
    const std::int64_t now_taking = fresh_index_ + std::llround((arrival.host_s - *fresh_s_) * rate_hz_);
    place.lost = std::max<std::int64_t>(now_taking - arrival.samples - next_index_, 1);
    place.estimated = true;
  }
  place.index = next_index_ + place.lost;
  next_index_ = place.index + arrival.samples;
  interrupted_ = false;

  if (arrival.hardware_ns) hardware_ = Mark{place.index, *arrival.hardware_ns};
  if (arrival.hardware_ns >= kStartOf2010Ns) {
    utc_ = hardware_;
  } else if (!utc_ || place.estimated) {
    utc_ = Mark{next_index_, arrival.host_utc_ns};
    lateness_ = {};
  } else {
    const std::int64_t step_ns = compare_with_host(arrival, *utc_);
    utc_->ns += step_ns;
    place.clock_step_s = static_cast<double>(step_ns) / 1e9;
  }
  if (arrival.fresh || place.estimated || !fresh_s_) {
    fresh_index_ = next_index_;
    fresh_s_ = arrival.host_s;
  }
  if (utc_) place.time_ns = seconds_after(utc_->ns, (place.index - utc_->index) / static_cast<long double>(rate_hz_));
  return place;
}

}  // namespace dechirp
