#include "daemon/heap.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <thread>
#include <vector>

namespace dechirp {
namespace {

double resident_mb() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / 1e6;
}

TEST(Heap, GivesBackWhatAnotherThreadsBacklogBorrowed) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer has a heap of its own";
#endif
  Heap heap(2);
  const double before = resident_mb();
  std::vector<std::vector<char>> messages;
  std::jthread([&] { messages.assign(100, std::vector<char>(400'000, 1)); }).join();
  // One that is still in use, with free memory to either side.
  const std::vector<char> kept = std::move(messages[50]);
  messages.clear();

  heap.tend(Heap::Clock::now() - Heap::kTrimInterval);
  EXPECT_GT(resident_mb(), before + 35);
  heap.tend(Heap::Clock::now() + Heap::kTrimInterval);
  EXPECT_LT(resident_mb(), before + 5);
  EXPECT_EQ(kept.back(), 1);
}

}  // namespace
}  // namespace dechirp
