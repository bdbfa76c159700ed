#pragma once

#include <string>
#include <vector>

#include "library/shards/part.hpp"
#include "library/shards/recording_map.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// Makes the whole search's results of its shards' parts. It plans the searches again, and walks through the
/// recording for its times. It reads the samples only for a chain that `needs_samples`.
class Merge {
 public:
  /// Where the files that the parts name are now; empty if they have not moved.
  struct Moved {
    std::string recording{};
    std::string config{};
    /// Overrides of [compute] for this host.
    std::vector<std::string> compute{};
  };

  /// The parts may come in any order. Throws InputError unless they are all the shards of one search, each once.
  Merge(const std::vector<std::string>& paths, const Moved& moved);

  /// That of the first shard.
  [[nodiscard]] const ShardOrder& order() const { return order_; }
  OfflineSearch& whole() { return whole_; }
  /// Gives the sink what the whole search would, but for arrays.
  void replay(ResultSink& sink);

 private:
  std::vector<Part> parts_;
  ShardOrder order_;
  OfflineSearch whole_;
  RecordingMap map_;
};

}  // namespace dechirp
