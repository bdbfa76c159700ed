#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/joining/joiner.hpp"
#include "pipeline/joining/track_filter.hpp"

namespace dechirp::joining {

/// What the tracks of one search share.
struct TrackGrid : JoinGrid {
  SightingErrors errors{};
  /// A signal that fills a share of a span leaves this power of that share of its energy there.
  double fill_exponent = 2;

  /// Frequencies are counted from `low_hz`.
  [[nodiscard]] double bins() const { return (high_hz - low_hz) / bin_hz; }
  [[nodiscard]] double rate_unit_hz_per_s() const { return bin_hz / span_s; }
};

/// The least-squares line through sightings. Each counts as a stretch one span long, weighted by its energy.
class LineFit {
 public:
  explicit LineFit(const Sighting& sighting);
  /// Of at least one.
  explicit LineFit(std::span<const LineFit> parts);
  void add(const LineFit& other);

  /// Its centre.
  [[nodiscard]] double time() const { return time_; }
  [[nodiscard]] double frequency() const { return frequency_; }
  [[nodiscard]] double rate() const { return tf_ / tt_; }
  [[nodiscard]] double frequency_at(double time) const { return frequency_ + rate() * (time - time_); }
  /// The standard deviation of the sightings' frequencies.
  [[nodiscard]] double spread() const;

 private:
  double weight_;
  double time_;
  double frequency_;
  /// Weighted sums of products, about the centre.
  double tt_;
  double tf_;
  double ff_ = 0;
};

/// One carrier or chirp, in memory that does not grow with its length.
class Track {
 public:
  /// The grid must outlive it.
  Track(const TrackGrid& grid, const Sighting& first, Signal detection);

  [[nodiscard]] const TrackFilter& filter() const { return filter_; }
  [[nodiscard]] SignalIdentity& identity() { return identity_; }
  [[nodiscard]] std::int64_t sightings() const { return sightings_; }
  /// The first and the last time at which it was seen, and the most energy that it had around the last.
  [[nodiscard]] double first_time() const { return first_.time; }
  [[nodiscard]] double last_time() const { return latest_.back().time; }
  [[nodiscard]] double energy() const;
  /// The time of the last span in which it could be seen again.
  [[nodiscard]] double deadline() const { return deadline_; }
  [[nodiscard]] const TrackFilter::Lookout& lookout() const { return lookout_; }

  /// `expected` is its filter at the sighting's time. A sighting that may be partly another track's does not steer it.
  void extend(const Sighting& sighting, const Signal& detection, const TrackFilter& expected, bool steers);
  /// Another signal lies over it at this time, which therefore is no part of a fade.
  void note_hidden(double time);
  /// Takes in a detection, or a short track, of a span that it fills only in part: its rate and frequency are astray.
  void take_shadow(const Sighting& sighting, const Signal& detection);
  void take_shadow(const Track& earlier);

  [[nodiscard]] Signal describe() const;

 private:
  struct Point {
    double time = 0;
    double frequency = 0;
  };

  void note_edges(const Sighting& sighting);
  void set_deadline(double from);
  [[nodiscard]] double fill(double energy, double full_energy) const;
  [[nodiscard]] Point edge(const LineFit& line, double time) const;
  [[nodiscard]] std::vector<Point> outline() const;

  const TrackGrid& grid_;
  TrackFilter filter_;
  Signal tally_;
  SignalIdentity identity_;
  std::int64_t sightings_ = 1;
  double deadline_ = 0;
  TrackFilter::Lookout lookout_;

  /// Its sightings in order, `per_stretch_` to each but the last. Pairs are merged whenever there are too many.
  std::vector<LineFit> stretches_;
  std::int64_t per_stretch_ = 1;
  /// The first sighting and the most energy within a span of it; and the sightings within a span of the last.
  Sighting first_;
  double early_energy_;
  std::vector<Sighting> latest_;
};

}  // namespace dechirp::joining
