#include "daemon/heap.hpp"

#include <malloc.h>

namespace dechirp {

Heap::Heap(std::size_t streams) {
  // ZeroMQ allocates every message. Memory that went back to the system would cost a fault for each page of the next.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Each arena but the first may keep that much out of malloc_trim's reach, and threads that come and go visit them
  // all. So there are only enough to keep the streams from queueing for one.
  constexpr std::size_t kStreamsPerArena = 8;
  mallopt(M_ARENA_MAX, static_cast<int>(1 + streams / kStreamsPerArena));
}

void Heap::tend(Clock::time_point now) {
  if (now < trimmed_ + kTrimInterval) return;
  trimmed_ = now;
  malloc_trim(0);
}

}  // namespace dechirp
