#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "library/shards/part.hpp"
#include "library/shards/recording_map.hpp"
#include "pipeline/planning/frame_cursor.hpp"
#include "pipeline/post/stages.hpp"

namespace dechirp {

/// Takes the shards' findings through the searches' own stages, span by span and in the engine's order. So vetoes, caps
/// and signals come out as in the whole search. Its members throw InputError for findings that cannot be.
class Replay {
 public:
  /// It reads through the search's recording. All must outlive it, and there is a status for each search.
  Replay(const OfflineSearch& whole, const RecordingMap& map, std::vector<SearchStatus>& statuses, ResultSink& sink);

  /// Runs the detector of a search that was cut by trial, before any `add`. If that needs the samples, it returns the
  /// back end that they went through.
  std::optional<std::string> decide(std::size_t search, const ResultsBySpan& spans, const ShardOrder& order);
  /// Of a search that was cut in time, in its order.
  void add(std::size_t search, Findings findings);
  /// Call after each part.
  void pass_on_added();
  void finish();

 private:
  struct Lane {
    std::deque<Findings> waiting;
    bool is_by_trial = false;
  };

  SearchStatus decide_from_results(std::size_t search, const ResultsBySpan& spans, ResultSink& keeper) const;
  Status decide_from_samples(std::size_t search, const ResultsBySpan& spans, const ShardOrder& order,
                             ResultSink& keeper) const;
  void next_epoch();
  void read_times();
  void tell_of_gaps() const;
  /// The search whose turn it is, if any has findings that wait.
  [[nodiscard]] std::optional<std::size_t> next_search() const;
  void pass_on_span(std::size_t search);

  const OfflineSearch& whole_;
  const RecordingMap& map_;
  std::vector<SearchStatus>& statuses_;
  ResultSink& sink_;
  std::vector<Lane> lanes_;

  /// The rest is of the epoch in hand, and each list is by search.
  std::int64_t epoch_ = -1;
  std::optional<Timeline> timeline_;
  std::optional<EpochContext> context_;
  std::vector<SearchPlan> plans_;
  std::vector<FrameCursor> cursors_;
  std::deque<Stages> stages_;
};

}  // namespace dechirp
