#include "pipeline/joining/track.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dechirp::joining {
namespace {

/// With its two ends, a track then has kMaxTrackPoints.
constexpr std::size_t kMaxTrackStretches = kMaxTrackPoints - 2;
constexpr std::size_t kMaxLatestSightings = 16;
/// A track's end is extrapolated from so many of its stretches.
constexpr std::size_t kEdgeStretches = 5;
/// A carrier moves no further than this in all.
constexpr double kCarrierBins = 3;
/// So many times as long as a fade, a track may lie hidden behind another.
constexpr double kHiddenBridges = 10;

}  // namespace

LineFit::LineFit(const Sighting& sighting)
    : weight_(sighting.energy),
      time_(sighting.time),
      frequency_(sighting.frequency),
      tt_(weight_ / 12),
      tf_(tt_ * sighting.rate) {}

LineFit::LineFit(std::span<const LineFit> parts) : LineFit(parts.front()) {
  for (const LineFit& part : parts.subspan(1)) add(part);
}

void LineFit::add(const LineFit& other) {
  const double share = other.weight_ / (weight_ + other.weight_);
  const double dt = other.time_ - time_;
  const double df = other.frequency_ - frequency_;
  tt_ += other.tt_ + weight_ * share * dt * dt;
  tf_ += other.tf_ + weight_ * share * dt * df;
  ff_ += other.ff_ + weight_ * share * df * df;
  time_ += share * dt;
  frequency_ += share * df;
  weight_ += other.weight_;
}

double LineFit::spread() const { return std::sqrt(ff_ / weight_); }

Track::Track(const TrackGrid& grid, const Sighting& first, Signal detection)
    : grid_(grid),
      filter_(first, grid.errors),
      tally_(std::move(detection)),
      stretches_{LineFit(first)},
      first_(first),
      early_energy_(first.energy),
      latest_{first} {
  set_deadline(first.time);
}

double Track::energy() const { return std::ranges::max(latest_, {}, &Sighting::energy).energy; }

void Track::set_deadline(double from) {
  const double hop = grid_.hop_s / grid_.span_s;
  lookout_ = filter_.lookout();
  const double bridged = from + grid_.bridge_s / grid_.span_s + 1.5 * hop;
  deadline_ = std::max(std::min(bridged, filter_.lost_at(grid_.bins())), from + 1.5 * hop);
}

void Track::extend(const Sighting& sighting, const Signal& detection, const TrackFilter& expected, bool steers) {
  if (steers) {
    filter_ = expected;
    filter_.update(sighting);
  }
  add_detections(detection, tally_);
  note_edges(sighting);
  set_deadline(sighting.time);
  if (sightings_++ % per_stretch_ != 0) return stretches_.back().add(LineFit(sighting));
  if (stretches_.size() == kMaxTrackStretches) {
    for (std::size_t i = 0; i < kMaxTrackStretches / 2; ++i) stretches_[i] = LineFit(std::span(&stretches_[2 * i], 2));
    stretches_.erase(stretches_.begin() + kMaxTrackStretches / 2, stretches_.end());
    per_stretch_ *= 2;
  }
  stretches_.emplace_back(sighting);
}

void Track::note_hidden(double time) {
  if ((time - last_time()) * grid_.span_s < kHiddenBridges * grid_.bridge_s && time < filter_.lost_at(grid_.bins()))
    set_deadline(time);
}

void Track::note_edges(const Sighting& sighting) {
  constexpr double kSpanAndRounding = 1.01;
  if (sighting.time <= first_.time + kSpanAndRounding) early_energy_ = std::max(early_energy_, sighting.energy);
  std::erase_if(latest_, [&](const Sighting& old) { return old.time + kSpanAndRounding < sighting.time; });
  if (latest_.size() == kMaxLatestSightings) latest_.erase(std::ranges::min_element(latest_, {}, &Sighting::energy));
  latest_.push_back(sighting);
}

void Track::take_shadow(const Sighting& sighting, const Signal& detection) {
  add_detections(detection, tally_);
  if (sighting.time < last_time() + 1) note_edges(sighting);
}

void Track::take_shadow(const Track& earlier) {
  add_detections(earlier.tally_, tally_);
  if (earlier.first_.time < first_.time) first_ = earlier.first_;
}

double Track::fill(double energy, double full_energy) const {
  return std::pow(std::min(energy / full_energy, 1.0), 1 / grid_.fill_exponent);
}

/// Where a line is at that time, or where it leaves the band before.
Track::Point Track::edge(const LineFit& line, double time) const {
  const double frequency = line.frequency_at(time);
  const double inside = std::clamp(frequency, 0.0, grid_.bins());
  const bool crosses = std::abs(frequency - inside) > 1 && line.frequency() > 0 && line.frequency() < grid_.bins();
  return crosses ? Point{time + (inside - frequency) / line.rate(), inside} : Point{time, frequency};
}

/// How much of the first and the last span it fills follows from their energies.
std::vector<Track::Point> Track::outline() const {
  const std::span<const LineFit> all(stretches_);
  const std::size_t some = std::min(all.size(), kEdgeStretches);
  const Sighting& last = latest_.back();
  const double start = first_.time + 0.5 - fill(first_.energy, early_energy_);
  const double end = last.time - 0.5 + fill(last.energy, energy());
  // The strongest span is not left out, even if those around it hold next to nothing.
  const double middle = LineFit(all).time();
  std::vector<Point> points{edge(LineFit(all.first(some)), std::min(start, middle - 0.25))};
  const Point ending = edge(LineFit(all.last(some)), std::max(end, middle + 0.25));
  for (const LineFit& stretch : all) {
    if (all.size() > 2 && stretch.time() > points.front().time && stretch.time() < ending.time)
      points.push_back({stretch.time(), stretch.frequency()});
  }
  points.push_back(ending);
  return points;
}

Signal Track::describe() const {
  const std::vector<Point> points = outline();
  const LineFit line(stretches_);
  const double length = points.back().time - points.front().time;
  const double swept = std::abs(line.rate()) * length;
  const bool is_carrier = swept <= kCarrierBins && line.spread() <= kCarrierBins / 2;
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &Point::frequency);
  const double centre = is_carrier ? line.frequency() : (lowest.frequency + highest.frequency) / 2;
  const double width = is_carrier ? swept : highest.frequency - lowest.frequency;

  Signal signal = tally_;
  signal.class_name = is_carrier ? "carrier" : "chirp";
  signal.start_s = points.front().time * grid_.span_s;
  signal.duration_s = length * grid_.span_s;
  signal.frequency_hz = grid_.low_hz + centre * grid_.bin_hz;
  signal.bandwidth_hz = std::max(width, 1.0) * grid_.bin_hz;
  signal.rate_hz_per_s = line.rate() * grid_.rate_unit_hz_per_s();
  for (const Point& point : points)
    signal.track.push_back({point.time * grid_.span_s, grid_.low_hz + point.frequency * grid_.bin_hz});
  return signal;
}

}  // namespace dechirp::joining
