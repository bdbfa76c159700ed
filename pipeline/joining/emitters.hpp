#pragma once

#include <functional>
#include <limits>
#include <memory>

#include "pipeline/joining/joiner.hpp"

// Joiners for signals that are known again by their fields, and not by a track.
namespace dechirp {

inline constexpr double kAnotherEmitter = std::numeric_limits<double>::infinity();

/// What one source's detections have shown so far.
class Emitter {
 public:
  virtual ~Emitter() = default;
  /// How unlike its own a detection is. Above 1, that is another source's.
  [[nodiscard]] virtual double distance(const Detection& detection) const = 0;
  virtual void add(const Detection& detection) = 0;
  /// Sets the class and the values, and may correct the extent. It was looked for during `watched_s`: from a fade's
  /// length before it was first seen to as long after it was last, as far as the stream went.
  virtual void describe(double watched_s, Signal& signal) const = 0;
  /// Whether it can have no more detections.
  [[nodiscard]] virtual bool is_complete() const { return false; }
};

using EmitterMaker = std::function<std::unique_ptr<Emitter>(const Detection& first)>;

/// Gives each detection to the nearest emitter, or else makes one of it.
std::shared_ptr<Joiner> join_by_emitter(const SearchPlan& plan, double center_hz, EmitterMaker make_emitter);

/// Each detection is a signal, with its fields for values. `describe` sets the class.
std::shared_ptr<Joiner> join_nothing(const JoinGrid& grid, std::function<void(const Detection&, Signal&)> describe);

}  // namespace dechirp
