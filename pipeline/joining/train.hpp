#pragma once

#include <cmath>
#include <deque>
#include <optional>
#include <vector>

#include "pipeline/joining/track.hpp"

namespace dechirp::joining {

/// Chirps of one rate, rising or falling, in one band. Once they are seen to repeat it is a train of sweeps, and until
/// then it holds them, since they may prove to be signals of their own.
class Train {
 public:
  /// The grid must outlive it.
  Train(const TrackGrid& grid, Signal chirp);

  [[nodiscard]] bool repeats() const { return rhythm_.period_s > 0; }
  [[nodiscard]] const Signal& tally() const { return tally_; }
  [[nodiscard]] SignalIdentity& identity() { return identity_; }

  [[nodiscard]] bool has_rate_of(const Signal& chirp) const;
  /// Whether a chirp has its rate and band, and comes in time.
  [[nodiscard]] bool takes(const Signal& chirp);
  /// Whether a chirp is a weak scrap among its sweeps.
  [[nodiscard]] bool overshadows(const Signal& chirp) const;
  /// Whether a chirp comes with one of its sweeps and not in a pause, and may be that sweep blurred by its echoes.
  [[nodiscard]] bool has_blur(const Signal& chirp);
  [[nodiscard]] bool accounts_for(const Signal& chirp) { return overshadows(chirp) || has_blur(chirp); }
  /// Whether it can take no chirp that starts after this time.
  [[nodiscard]] bool is_over(double time_s);

  /// Returns the held chirps that have proved to be no part of it.
  [[nodiscard]] std::vector<Signal> add(Signal chirp);
  /// Of two that both repeat.
  void merge(const Train& other);
  void take_shadow(const Signal& chirp);
  /// Hands over the held chirps that the other accounts for, and returns whether any are left.
  bool give_scraps_to(Train& other);
  /// Leaves it of no further use.
  [[nodiscard]] std::vector<Signal> give_up_chirps() { return std::move(held_); }

  /// Of one that repeats.
  [[nodiscard]] Signal describe();

 private:
  /// A chirp, as the straight line between its ends.
  struct Stretch {
    TrackPoint start;
    TrackPoint end;
    double strength = 0;

    [[nodiscard]] double duration_s() const { return end.time_s - start.time_s; }
    [[nodiscard]] bool rises() const { return end.frequency_hz > start.frequency_hz; }
  };
  struct Sweep {
    /// When it crosses the middle of the band.
    double time_s = 0;
    double strength = 0;
    double low_hz = 0;
    double high_hz = 0;
  };
  struct Rhythm {
    double period_s = 0;
    /// Whether nearly all its sweeps keep that time, as a radar's do and a packet's do not.
    bool is_strict = false;
    /// When the last that did crossed the middle of the band.
    double last_s = 0;
  };

  void count(const Signal& chirp);
  void count_afresh();
  [[nodiscard]] std::vector<Signal> release_before(double time_s);
  [[nodiscard]] double rate_hz_per_s() const;
  /// How long a sweep takes to cross the band.
  [[nodiscard]] double sweep_s() const { return tally_.bandwidth_hz / std::abs(rate_hz_per_s()); }
  [[nodiscard]] bool is_around(const Signal& chirp) const;
  [[nodiscard]] double crossing_s(const Stretch& stretch) const;
  [[nodiscard]] double tolerance_s(double period_s) const;
  /// Of the chirps that go the way of most, and have that share of the greatest strength or last long enough.
  [[nodiscard]] std::vector<Sweep> sweeps(double least_share, double enough_s) const;
  [[nodiscard]] std::vector<double> sweep_times() const;
  [[nodiscard]] std::optional<double> first_period_s() const;
  const Rhythm& rhythm();
  [[nodiscard]] double close_until_s() const;
  void measure_band(Signal& signal) const;

  const TrackGrid* grid_;
  Signal tally_;
  SignalIdentity identity_;
  std::vector<Signal> held_;
  /// The latest.
  std::deque<Stretch> stretches_;
  /// Sums over all its chirps, weighted by their strengths: of 1, of the rate's size, and of its sign.
  double strength_ = 0;
  double speeds_ = 0;
  double signs_ = 0;
  Rhythm rhythm_;
  bool is_rhythm_stale_ = true;
};

}  // namespace dechirp::joining
