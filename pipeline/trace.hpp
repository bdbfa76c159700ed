#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace dechirp {

struct TraceEvent {
  enum class Track : std::uint8_t { host, upload, kernels, download };

  Track track = Track::host;
  /// A literal.
  const char* name = "";
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
  /// The samples of its block or job.
  std::int64_t index = 0;
  std::int64_t samples = 0;
};

/// The latest events of a pipeline, on the host's clock, in memory that is all taken at the start.
class Trace {
 public:
  explicit Trace(std::size_t capacity) : events_(capacity) {}

  void add(const TraceEvent& event) { events_[added_++ % events_.size()] = event; }
  /// How many were overwritten.
  [[nodiscard]] std::uint64_t forgotten() const { return added_ > events_.size() ? added_ - events_.size() : 0; }
  /// In the order that they were added.
  [[nodiscard]] std::vector<TraceEvent> events() const {
    std::vector<TraceEvent> kept;
    for (std::uint64_t i = forgotten(); i < added_; ++i) kept.push_back(events_[i % events_.size()]);
    return kept;
  }

 private:
  std::vector<TraceEvent> events_;
  std::uint64_t added_ = 0;
};

}  // namespace dechirp
