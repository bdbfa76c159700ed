#pragma once

#include <list>
#include <map>

#include "pipeline/joining/train.hpp"

namespace dechirp::joining {

/// Takes a search's chirps as they end, and reports those that repeat as sweeps and the others as they are.
class Trains {
 public:
  /// The grid must outlive it.
  explicit Trains(const TrackGrid& grid) : grid_(grid) {}

  void add(Signal chirp, SignalReports& reports);
  /// No chirp that starts before this time is still to come.
  void advance(double time_s, SignalReports& reports);

 private:
  using Place = std::list<Train>::iterator;

  void take_earliest(SignalReports& reports);
  void begin(Signal chirp, SignalReports& reports);
  void gather(Train& into, Place other, SignalReports& reports);
  void release(std::vector<Signal> chirps, SignalReports& reports);
  void end(Train& train, SignalReports& reports);

  const TrackGrid& grid_;
  /// By their starts, in which order they are joined.
  std::multimap<double, Signal> waiting_;
  std::list<Train> trains_;
};

}  // namespace dechirp::joining
