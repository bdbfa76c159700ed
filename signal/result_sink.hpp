#pragma once

#include "signal/event.hpp"
#include "signal/results.hpp"

namespace dechirp {

struct Profile;

/// Takes a pipeline's results, on the thread that drives it, from inside its calls. It must not call the pipeline back.
class ResultSink {
 public:
  virtual ~ResultSink() = default;
  virtual void on_detection(const Detection& detection) = 0;
  virtual void on_signal(const Signal& /*signal*/) {}
  virtual void on_power(const PowerArray& /*array*/) {}
  virtual void on_spectrum(const PowerArray& /*array*/) {}
  virtual void on_profile(const Profile& /*profile*/) {}
  virtual void on_event(const Event& /*event*/) {}
};

}  // namespace dechirp
