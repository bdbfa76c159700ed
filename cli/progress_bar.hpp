#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "io/source.hpp"

namespace dechirp {

/// Shows on stderr how much of a recording has been read, if that is a terminal. It makes way for the log by itself.
/// No other thread may log while it is made or destroyed, so a radio, whose driver has threads, gets none.
class ProgressBar {
 public:
  explicit ProgressBar(const SourceInfo& info);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void add(std::int64_t samples);
  /// Clears its line for other output, until the next `add`.
  void hide();

 private:
  using Clock = std::chrono::steady_clock;
  class Line;

  SourceInfo info_;
  std::shared_ptr<Line> line_;
  std::int64_t samples_ = 0;
  std::optional<Clock::time_point> started_;
  Clock::time_point next_draw_;
};

}  // namespace dechirp
