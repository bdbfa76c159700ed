#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dechirp/signal.hpp"
#include "pipeline/planning/grid.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Of one search. Beyond this many, the least established are ended early.
inline constexpr std::size_t kMaxOpenSignals = 1024;

/// What a joiner needs to know of its search.
struct JoinGrid {
  JoinGrid(const SearchPlan& plan, double center_hz);

  double sample_rate_hz;
  /// How long a span lasts, and from one to the next.
  double span_s;
  double hop_s;
  double bin_hz;
  /// The band that is searched, on the sky.
  double low_hz;
  double high_hz;
  /// The longest fade or gap within one signal.
  double bridge_s;
};

/// What ties the reports of one signal together. Its id is 0 until the first.
struct SignalIdentity {
  std::int64_t id = 0;
  /// The duration at which it is next reported as open.
  double due_s = kOpenSignalPeriodS;
};

/// Numbers a search's signals, and holds them until the detections that they come from have gone out.
class SignalReports {
 public:
  explicit SignalReports(SearchStatus& status) : status_(status) {}

  void add_open(Signal signal, SignalIdentity& identity);
  void add_ended(Signal signal, SignalIdentity identity = {});
  void count_cut_short() { ++status_.signals_cut_short; }
  std::vector<Signal> take() { return std::exchange(signals_, {}); }

 private:
  SearchStatus& status_;
  std::vector<Signal> signals_;
};

/// Joins one search's detections into signals, for one epoch. It states their extents in seconds alone: `index` is only
/// where `time_ns` holds.
class Joiner {
 public:
  virtual ~Joiner() = default;
  /// Those that one span has decided, strongest first. There is at least one.
  virtual void add(std::span<const Detection* const> detections, SignalReports& reports) = 0;
  /// No detection that starts before this time is still to come. It is infinite in the last call.
  virtual void advance(double settled_s, SignalReports& reports) = 0;
};

/// The signal that is this detection alone, with no class and no values.
Signal signal_of(const Detection& detection, const JoinGrid& grid);
/// Gives a signal the detection's time and fields, in place of any that it had.
void copy_fields(const Detection& detection, Signal& signal);
/// Counts the other's detections as the signal's own.
void add_detections(const Signal& other, Signal& signal);
/// Widens the signal, in time and in frequency, to hold the other.
void add_extent(const Signal& other, Signal& signal);
void set_band(double low_hz, double high_hz, Signal& signal);

}  // namespace dechirp
