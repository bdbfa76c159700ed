#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// The samples that matter around the index of a search's detection. All count input samples.
struct DumpWindow {
  /// What the dump holds: by default every frame that the signal touches, and the frames of their noise estimate.
  std::int64_t before = 0;
  std::int64_t after = 0;
  /// The most that the search reads past the index before it reports the detection.
  std::int64_t delay = 0;
  /// `after` counts from the end of the detection's extent.
  bool covers_extent = false;

  /// How far back from the latest searched sample a trigger can reach.
  [[nodiscard]] std::int64_t history() const { return before + delay; }
};

/// By the name of the search.
using DumpWindows = std::map<std::string, DumpWindow>;

bool triggers_dumps(const DumpSettings& dump, const std::string& search);

/// The searches' outlines are enough, here and below.
DumpWindows dump_windows(const DumpSettings& dump, const std::vector<SearchPlan>& searches);

/// `input.history_s` if that is set or there is no [dump], or else what triggers need and a little more.
double history_to_keep_s(const Settings& settings, const std::vector<SearchPlan>& searches);

/// Raises `input.history_s` for [dump], if there is one. Throws InputError for an impossible search, and for limits
/// that would spoil every dump of a search, so that they do not first show on the night of a detection.
void plan_dumps(Settings& settings);

}  // namespace dechirp
