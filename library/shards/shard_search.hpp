#pragma once

#include <functional>
#include <vector>

#include "library/shards/division.hpp"
#include "library/shards/part.hpp"

namespace dechirp {

/// One shard of the search of a recording. Use it for one search.
class ShardSearch {
 public:
  /// Throws InputError.
  explicit ShardSearch(const ShardOrder& order);

  /// The whole search, of which this is a shard.
  OfflineSearch& whole() { return whole_; }
  /// Whether it cannot know its own results, and so must write a part.
  [[nodiscard]] bool needs_merge() const { return order_.signals || !trials_.empty(); }
  /// How many it will read, its overlap included.
  [[nodiscard]] std::int64_t samples_to_read() const;

  /// Gives the sink this shard's stretch of the whole search's detections and events. Not if it `needs_merge`.
  void search(ResultSink& sink);
  /// Writes its part for a `Merge`.
  void write_part(const PartWriter::Write& write);

  /// For its engines.
  Engine::Options options{};
  /// Hears how many samples each block had.
  std::function<void(std::int64_t)> on_read = [](std::int64_t) {};

 private:
  /// Returns the status of the searches, with the counts of the share alone.
  Status search_stretch(OfflineSearch& search, const TimeShare& share, bool is_last, ResultSink& sink) const;
  Status search_time(ResultSink& sink);
  Status search_trials(PartWriter& part);

  ShardOrder order_;
  OfflineSearch whole_;
  RecordingMap map_;
  std::vector<TrialShare> trials_;
  /// With the searches that are cut in time, of which there may be none.
  Settings by_time_;
  TimeShare time_;
};

}  // namespace dechirp
