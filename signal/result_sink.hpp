#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "signal/event.hpp"
#include "signal/results.hpp"

namespace dechirp {

struct Profile;

/// In place of a span's number: no more will come in this epoch.
inline constexpr std::int64_t kEndOfSpans = std::numeric_limits<std::int64_t>::max();

/// What a search decided on reading one span, before any of it was vetoed, capped or joined.
struct SpanFindings {
  std::string_view search;
  std::int64_t epoch = 0;
  std::int64_t span = 0;
  std::span<const Detection> detections;
};

/// Takes a pipeline's results, on the thread that drives it, from inside its calls. It must not call the pipeline back.
class ResultSink {
 public:
  virtual ~ResultSink() = default;
  virtual void on_detection(const Detection& detection) = 0;
  virtual void on_signal(const Signal& /*signal*/) {}
  virtual void on_power(const PowerArray& /*array*/) {}
  virtual void on_spectrum(const PowerArray& /*array*/) {}
  virtual void on_profile(const Profile& /*profile*/) {}
  virtual void on_span(const SpanFindings& /*findings*/) {}
  virtual void on_event(const Event& /*event*/) {}
};

}  // namespace dechirp
