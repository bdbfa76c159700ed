#pragma once

#include <cstdint>
#include <string>

#include "config/settings.hpp"

namespace dechirp {

/// The samples that matter around the index of a search's detection. All count input samples.
struct DumpWindow {
  /// What the dump holds.
  std::int64_t before = 0;
  std::int64_t after = 0;
  /// The most that the search reads past the index before it reports the detection.
  std::int64_t delay = 0;
  /// Of a drift search's span or of the longest replica.
  std::int64_t signal = 0;

  /// How far back from the latest searched sample a trigger can reach.
  [[nodiscard]] std::int64_t history() const { return before + delay; }
};

bool triggers_dumps(const DumpSettings& dump, const std::string& search);

/// By default it holds every frame that the signal touches, and before them the frames of the noise estimate. The
/// history is sized before anything is planned, so these are bounds on the planner's choices.
DumpWindow dump_window(const DumpSettings& dump, const SearchSettings& search, const InputSettings& input,
                       double center_frequency_hz);

}  // namespace dechirp
