#pragma once

#include <malloc.h>

#include <chrono>
#include <future>
#include <optional>
#include <tuple>
#include <utility>

#include "signal/status.hpp"

namespace dechirp {

/// Building a back end frees tens of megabytes, which the allocator would keep for each thread that has done so. This
/// returns them after each change of back end, and at no other time, since messages are quicker in memory that is kept.
class HeapTrimmer {
 public:
  using Clock = std::chrono::steady_clock;

  /// Call a few times a second.
  void follow(const Status& status) {
    const Changes changes{status.reloads, status.failovers, status.on_fallback};
    // The old back end is destroyed in the background.
    if (std::exchange(changes_, changes) != changes) due_ = Clock::now() + std::chrono::seconds(2);
    if (Clock::now() < due_) return;
    due_ = Clock::time_point::max();
    trimming_ = std::async(std::launch::async, malloc_trim, 0);
  }

 private:
  using Changes = std::tuple<std::uint64_t, std::uint64_t, bool>;

  std::optional<Changes> changes_;
  Clock::time_point due_ = Clock::time_point::max();
  std::future<int> trimming_;
};

}  // namespace dechirp
