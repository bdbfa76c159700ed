#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/excerpt.hpp"
#include "pipeline/planning/dump_window.hpp"
#include "signal/results.hpp"

namespace dechirp {

/// All that goes into one recording.
struct Dump {
  /// Those in force when it was triggered; `dump` is set.
  std::shared_ptr<const Settings> settings{};
  /// The search of the first detection or signal that triggered it; empty for a request.
  std::string trigger{};
  std::string comment{};
  std::int64_t epoch = 0;
  double center_frequency_hz = 0;
  /// The samples that were wanted, [first, end).
  std::int64_t first = 0;
  std::int64_t end = 0;
  /// Those that there were, in order.
  std::vector<Excerpt> excerpts{};
  /// Its annotations: the signals that triggered it, or else the detections in it.
  std::vector<Detection> detections{};
  std::vector<Signal> signals{};

  [[nodiscard]] std::int64_t samples() const {
    std::int64_t total = 0;
    for (const Excerpt& excerpt : excerpts) total += excerpt.samples;
    return total;
  }
};

}  // namespace dechirp
