#pragma once

#include <cstdint>
#include <vector>

#include "library/shards/recording_map.hpp"
#include "pipeline/planning/plan.hpp"

// How a search is divided among shards. Every shard works this out alike, from the configuration and the recording.
namespace dechirp {

/// The settings with which the engine plans an epoch at that centre frequency.
Settings settings_at(Settings settings, double center_hz);
/// Those among the plans that give detections: one for each search, in order.
std::vector<SearchPlan> searches_among(std::vector<SearchPlan> plans);

/// A shard in time owns what the searches decide while the samples [first, end) come in. That depends on no later
/// sample, and on no earlier one than `lead_in`. All are offsets.
struct TimeShare {
  std::int64_t lead_in = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
};
TimeShare share_of_time(const Settings& settings, const RecordingMap& map, const Shard& shard);

/// A shard by trial searches the whole recording with the groups [first, end) of one search's trials. There may be
/// none.
struct TrialShare {
  /// Its place among the searches.
  std::size_t search = 0;
  std::uint32_t first = 0;
  std::uint32_t end = 0;
};
/// One for each search that is cut by trial. Throws InputError if that was asked for, and none can be.
std::vector<TrialShare> shares_of_trials(const Settings& settings, const RecordingMap& map, const Shard& shard);

/// Tells configurations and their streams apart, but not by the overrides of [compute].
std::uint32_t fingerprint_of(const Settings& settings);

}  // namespace dechirp
