#pragma once

#include <chrono>
#include <cstddef>

namespace dechirp {

/// Keeps malloc from holding on to what a backlog or a rebuild has borrowed.
class Heap {
 public:
  using Clock = std::chrono::steady_clock;
  /// Long, because page faults follow each trim and slow the blocks that meet them.
  static constexpr std::chrono::seconds kTrimInterval{10};

  /// Make it before any other thread allocates, such as a driver's.
  explicit Heap(std::size_t streams);

  /// Gives the free pages back to the system, if that is due.
  void tend(Clock::time_point now);

 private:
  Clock::time_point trimmed_ = Clock::now();
};

}  // namespace dechirp
