#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <vector>

namespace dechirp::scan {

/// The threads that one block may use.
struct Crew {
  std::size_t threads = 1;
  /// Once it is set, work is left undone, and its results mean nothing.
  const std::atomic<bool>& abandoned;

  /// Runs the tasks [0, count). Each thread calls `work` once, which takes tasks from its argument until that is false.
  void share(std::size_t count, const std::function<void(const std::function<bool(std::size_t&)>&)>& work) const {
    std::atomic<std::size_t> next = 0;
    const auto take = [&](std::size_t& task) { return (task = next++) < count && !abandoned; };
    std::vector<std::future<void>> helpers;
    for (std::size_t i = 1; i < std::min(threads, count); ++i) {
      helpers.push_back(std::async(std::launch::async, [&] { work(take); }));
    }
    work(take);
    for (std::future<void>& helper : helpers) helper.get();
  }
};

}  // namespace dechirp::scan
