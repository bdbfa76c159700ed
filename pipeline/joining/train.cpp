#include "pipeline/joining/train.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

namespace dechirp::joining {
namespace {

constexpr std::size_t kMaxHeldChirps = 128;
constexpr std::size_t kMaxTrainStretches = 512;
/// Two sweeps in a row may go unseen, whatever the time of the next.
constexpr double kClosePeriods = 3.5;

std::vector<double> intervals_of(const std::vector<double>& times) {
  std::vector<double> intervals;
  for (std::size_t i = 1; i < times.size(); ++i) intervals.push_back(times[i] - times[i - 1]);
  return intervals;
}

double quantile_of(std::vector<double> values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// Negative if they lie apart.
double shared_hz(const Signal& a, const Signal& b) {
  return std::min(a.high_hz(), b.high_hz()) - std::max(a.low_hz(), b.low_hz());
}

}  // namespace

Train::Train(const TrackGrid& grid, Signal chirp) : grid_(&grid) {
  count(chirp);
  held_.push_back(std::move(chirp));
}

void Train::count(const Signal& chirp) {
  if (stretches_.empty()) {
    tally_ = chirp;
  } else {
    add_detections(chirp, tally_);
    add_extent(chirp, tally_);
  }
  const double strength = std::max(chirp.sigma, 1.0) * chirp.duration_s;
  const double rate = chirp.rate_hz_per_s.value();
  strength_ += strength;
  speeds_ += strength * std::abs(rate);
  signs_ += std::copysign(strength, rate);
  if (stretches_.size() == kMaxTrainStretches) stretches_.pop_front();
  stretches_.push_back({chirp.track.front(), chirp.track.back(), strength});
  is_rhythm_stale_ = true;
}

double Train::rate_hz_per_s() const { return std::copysign(speeds_ / strength_, signs_); }

bool Train::has_rate_of(const Signal& chirp) const {
  const double speed = speeds_ / strength_;
  const double spans = std::max(std::min(chirp.duration_s, tally_.duration_s) / grid_->span_s, 1.0);
  const double doubt = 2 * grid_->errors.rate * grid_->rate_unit_hz_per_s() / spans;
  return std::abs(std::abs(chirp.rate_hz_per_s.value()) - speed) <= 0.03 * speed + doubt;
}

double Train::close_until_s() const {
  const double wait_s = repeats() ? kClosePeriods * rhythm_.period_s : grid_->bridge_s;
  return tally_.end_s() + wait_s + grid_->span_s;
}

bool Train::takes(const Signal& chirp) {
  if (shared_hz(tally_, chirp) < std::min(tally_.bandwidth_hz, chirp.bandwidth_hz) / 2 || !has_rate_of(chirp))
    return false;
  if (chirp.start_s <= close_until_s()) return true;
  if (is_over(chirp.start_s)) return false;
  // After a longer fade, only a sweep that keeps its time is known to be its own.
  const double late_s = crossing_s({chirp.track.front(), chirp.track.back()}) - rhythm_.last_s;
  return std::abs(std::remainder(late_s, rhythm_.period_s)) <= 2 * tolerance_s(rhythm_.period_s);
}

bool Train::is_over(double time_s) {
  if (time_s <= close_until_s()) return false;
  if (!repeats()) return true;
  const bool is_strict = rhythm().is_strict;
  return time_s > close_until_s() && (!is_strict || time_s > tally_.end_s() + grid_->bridge_s);
}

bool Train::is_around(const Signal& chirp) const {
  return repeats() && shared_hz(tally_, chirp) > -grid_->bin_hz && chirp.end_s() > tally_.start_s - grid_->span_s &&
         chirp.start_s < tally_.end_s() + grid_->span_s + rhythm_.period_s;
}

bool Train::overshadows(const Signal& chirp) const {
  return is_around(chirp) && chirp.duration_s <= 2 * grid_->span_s && 2 * chirp.sigma < tally_.sigma;
}

bool Train::has_blur(const Signal& chirp) {
  constexpr double kMostRateError = 0.5;
  if (!is_around(chirp) || chirp.sigma > 2 * tally_.sigma || 2 * sweep_s() > rhythm_.period_s) return false;
  const bool is_alike = std::abs(chirp.rate_hz_per_s.value() / rate_hz_per_s() - 1) < kMostRateError;
  if (!is_alike && chirp.duration_s > 2 * grid_->span_s) return false;
  const double since_s = crossing_s({chirp.track.front(), chirp.track.back()}) - rhythm().last_s;
  const double late_s = std::remainder(since_s, rhythm_.period_s);
  return late_s > -sweep_s() / 3 && late_s < sweep_s();
}

void Train::take_shadow(const Signal& chirp) {
  add_detections(chirp, tally_);
  // One that stands for a whole sweep carries the train on.
  if (2 * chirp.duration_s > sweep_s() && chirp.start_s > tally_.end_s() && has_blur(chirp))
    tally_.duration_s = chirp.end_s() - tally_.start_s;
}

std::vector<Signal> Train::add(Signal chirp) {
  count(chirp);
  if (repeats()) return {};
  const double start_s = chirp.start_s;
  held_.push_back(std::move(chirp));
  const std::optional<double> period_s = first_period_s();
  if (!period_s) {
    const double oldest_s = start_s - 2 * (grid_->bridge_s + held_.back().duration_s + grid_->span_s);
    return release_before(held_.size() > kMaxHeldChirps ? held_[kMaxHeldChirps / 2].end_s() : oldest_s);
  }
  // What came before a long pause is another signal.
  double from_s = start_s;
  for (auto earlier = held_.rbegin(); earlier != held_.rend(); ++earlier) {
    if (earlier->end_s() + kClosePeriods * *period_s >= from_s) from_s = std::min(from_s, earlier->start_s);
  }
  std::vector<Signal> released = release_before(from_s);
  held_ = {};
  rhythm_.period_s = *period_s;
  return released;
}

/// The newest stays in any case.
std::vector<Signal> Train::release_before(double time_s) {
  const auto kept = std::stable_partition(held_.begin(), held_.end() - 1,
                                          [&](const Signal& chirp) { return chirp.end_s() <= time_s; });
  std::vector<Signal> released(std::make_move_iterator(held_.begin()), std::make_move_iterator(kept));
  if (released.empty()) return released;
  held_.erase(held_.begin(), kept);
  count_afresh();
  return released;
}

bool Train::give_scraps_to(Train& other) {
  const auto give = [&](const Signal& chirp) {
    if (!other.accounts_for(chirp)) return false;
    other.take_shadow(chirp);
    return true;
  };
  if (std::erase_if(held_, give) > 0) count_afresh();
  return !held_.empty();
}

void Train::count_afresh() {
  stretches_.clear();
  strength_ = speeds_ = signs_ = 0;
  for (const Signal& chirp : held_) count(chirp);
}

void Train::merge(const Train& other) {
  add_detections(other.tally_, tally_);
  add_extent(other.tally_, tally_);
  strength_ += other.strength_;
  speeds_ += other.speeds_;
  signs_ += other.signs_;
  stretches_.insert(stretches_.end(), other.stretches_.begin(), other.stretches_.end());
  std::ranges::stable_sort(stretches_, {}, [](const Stretch& stretch) { return stretch.start.time_s; });
  while (stretches_.size() > kMaxTrainStretches) stretches_.pop_front();
  is_rhythm_stale_ = true;
}

double Train::crossing_s(const Stretch& stretch) const {
  const double middle_hz = (stretch.start.frequency_hz + stretch.end.frequency_hz) / 2;
  return (stretch.start.time_s + stretch.end.time_s) / 2 + (tally_.frequency_hz - middle_hz) / rate_hz_per_s();
}

double Train::tolerance_s(double period_s) const {
  const double measured_s = 4 * grid_->errors.frequency * grid_->bin_hz / std::abs(rate_hz_per_s());
  return std::clamp(measured_s, 0.01 * period_s, 0.05 * period_s);
}

/// Chirps that cross the middle of the band at about the same time are the pieces and echoes of one sweep, and the
/// strongest of them gives its time.
std::vector<Train::Sweep> Train::sweeps(double least_share, double enough_s) const {
  const Stretch& strongest = *std::ranges::max_element(stretches_, {}, &Stretch::strength);
  std::vector<Sweep> pieces;
  for (const Stretch& one : stretches_) {
    if (one.rises() != (signs_ >= 0) ||
        (one.strength < least_share * strongest.strength && one.duration_s() < enough_s))
      continue;
    const auto [low_hz, high_hz] = std::minmax(one.start.frequency_hz, one.end.frequency_hz);
    pieces.push_back({crossing_s(one), one.strength, low_hz, high_hz});
  }
  std::ranges::sort(pieces, {}, &Sweep::time_s);
  std::vector<Sweep> whole;
  double until_s = 0;
  for (const Sweep& piece : pieces) {
    if (whole.empty() || piece.time_s > until_s) {
      whole.push_back(piece);
      until_s = piece.time_s + strongest.duration_s() / 2;
    }
    Sweep& sweep = whole.back();
    sweep = {piece.strength > sweep.strength ? piece.time_s : sweep.time_s, std::max(piece.strength, sweep.strength),
             std::min(piece.low_hz, sweep.low_hz), std::max(piece.high_hz, sweep.high_hz)};
  }
  return whole;
}

std::vector<double> Train::sweep_times() const {
  constexpr double kFaintest = 0.01;
  std::vector<double> times;
  for (const Sweep& sweep : sweeps(kFaintest, std::numeric_limits<double>::infinity())) times.push_back(sweep.time_s);
  return times;
}

/// It repeats once the last three sweeps are evenly spaced, or the last five follow one another without a pause.
std::optional<double> Train::first_period_s() const {
  constexpr std::size_t kUnbroken = 4;
  const std::vector<double> intervals = intervals_of(sweep_times());
  if (intervals.size() < 2) return std::nullopt;
  const double last_s = intervals.back();
  // Parallel tracks that run at the same time may be evenly spaced too.
  const bool are_successive = tally_.duration_s > 2 * last_s + held_.back().duration_s / 2;
  if (are_successive && std::abs(last_s - intervals.end()[-2]) <= tolerance_s(last_s)) return last_s;
  if (intervals.size() < kUnbroken || tally_.duration_s < 3 * sweep_s()) return std::nullopt;
  const bool is_unbroken = std::all_of(intervals.end() - kUnbroken, intervals.end(),
                                       [&](double interval_s) { return interval_s < 1.25 * sweep_s(); });
  return is_unbroken ? std::optional(sweep_s()) : std::nullopt;
}

/// The period is the commonest interval between sweeps, refined by all that are whole multiples of it.
const Train::Rhythm& Train::rhythm() {
  if (!std::exchange(is_rhythm_stale_, false)) return rhythm_;
  const std::vector<double> times = sweep_times();
  std::vector<double> sorted = intervals_of(times);
  std::ranges::sort(sorted);
  std::ptrdiff_t most = 1;
  for (auto first = sorted.begin(); first != sorted.end(); ++first) {
    const std::ptrdiff_t alike = std::upper_bound(first, sorted.end(), *first + tolerance_s(*first)) - first;
    if (alike > most) rhythm_.period_s = first[(most = alike) / 2];
  }
  double kept_s = 0;
  double periods = 0;
  std::size_t kept = 0;
  for (std::size_t i = 1; i < times.size(); ++i) {
    const double interval_s = times[i] - times[i - 1];
    const double whole = std::round(interval_s / rhythm_.period_s);
    if (whole == 0 || std::abs(interval_s - whole * rhythm_.period_s) > tolerance_s(rhythm_.period_s)) continue;
    kept_s += interval_s;
    periods += whole;
    ++kept;
    rhythm_.last_s = times[i];
  }
  if (kept > 0) rhythm_.period_s = kept_s / periods;
  rhythm_.is_strict = kept > 0 && 5 * kept >= 4 * sorted.size();
  return rhythm_;
}

/// The ends of a chirp that is both weak and short may be drawn well past the band's edges, and a sweep that fades
/// falls short of them.
void Train::measure_band(Signal& signal) const {
  constexpr double kStrong = 0.25;
  std::vector<double> lows;
  std::vector<double> highs;
  for (const Sweep& sweep : sweeps(kStrong, 1.5 * grid_->span_s)) {
    lows.push_back(sweep.low_hz);
    highs.push_back(sweep.high_hz);
  }
  if (!lows.empty()) set_band(quantile_of(std::move(lows), 0.3), quantile_of(std::move(highs), 0.7), signal);
}

Signal Train::describe() {
  const double period_s = rhythm().period_s;
  const double speed = std::abs(rate_hz_per_s());
  Signal signal = tally_;
  signal.class_name = "sweeps";
  signal.rate_hz_per_s = rate_hz_per_s();
  signal.period_s = period_s;
  measure_band(signal);
  // A sweep's ends are known only to a part of a span, and one that fills its period is better known by that.
  const double pause_s = period_s - signal.bandwidth_hz / speed;
  if (pause_s > -grid_->span_s && pause_s < std::min(grid_->span_s / 2, period_s / 5))
    signal.bandwidth_hz = speed * period_s;
  // Rising and falling sweeps in like numbers take turns, and a period holds one of each.
  const double sweeps_s = (std::abs(signs_) < strength_ / 4 ? 2 : 1) * signal.bandwidth_hz / speed;
  signal.count = 1 + std::llround((signal.duration_s - std::min(sweeps_s, period_s)) / period_s);

  std::vector<Stretch> shown(stretches_.begin(), stretches_.end());
  std::ranges::stable_sort(shown, std::greater{}, &Stretch::strength);
  shown.resize(std::min(shown.size(), kMaxTrackPoints / 2));
  std::ranges::stable_sort(shown, {}, [](const Stretch& stretch) { return stretch.start.time_s; });
  signal.track.clear();
  for (const Stretch& stretch : shown) signal.track.insert(signal.track.end(), {stretch.start, stretch.end});
  return signal;
}

}  // namespace dechirp::joining
