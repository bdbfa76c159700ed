#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "pipeline/joining/joiner.hpp"

// Joiners for signals that are known again by their fields, and not by a track.
namespace dechirp {

/// What one source's detections have shown so far.
class Emitter {
 public:
  virtual ~Emitter() = default;
  /// How unlike its own a detection is. Above 1, that is another source's.
  [[nodiscard]] virtual double distance(const Detection& detection) const = 0;
  virtual void add(const Detection& detection) = 0;
  /// Sets the class and the values, and may correct the band.
  virtual void describe(Signal& signal) const = 0;
  /// Whether it can have no more detections.
  [[nodiscard]] virtual bool is_complete() const { return false; }
};

using EmitterMaker = std::function<std::unique_ptr<Emitter>(const Detection& first)>;

/// Gives each detection to the nearest emitter, or else makes one of it.
std::shared_ptr<Joiner> join_by_emitter(const SearchPlan& plan, double center_hz, EmitterMaker make_emitter);

/// Each detection is a signal, with its fields for values. `describe` sets the class.
std::shared_ptr<Joiner> join_nothing(const JoinGrid& grid, std::function<void(const Detection&, Signal&)> describe);

/// How far a field may move from one detection of a source to its next: `within`, and a `share` of itself.
struct FieldTolerance {
  std::string_view field;
  double within = 0;
  double share = 0;
};

/// Two steps of the search's trials.
FieldTolerance trial_tolerance(const SearchPlan& plan);

/// Joins detections of whole spans that overlap in frequency, agree in their text fields, and are within the
/// tolerances. One that has times of its own, as a packet has, is a signal by itself. The class is the kind's name.
std::shared_ptr<Joiner> join_by_fields(const SearchPlan& plan, double center_hz,
                                       std::vector<FieldTolerance> tolerances);

}  // namespace dechirp
