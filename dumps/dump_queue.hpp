#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "dumps/dump.hpp"
#include "dumps/dumper.hpp"

namespace dechirp {

/// Writes dumps in order on a thread of its own, which holds no lock while it uses the disk.
class DumpQueue {
 public:
  /// `wake` is called on that thread after each dump. Throws as DumpFolder does.
  DumpQueue(const std::string& folder, std::function<void()> wake);
  /// Gives up what is not yet written, and leaves the thread behind if the disk does not let go of it.
  ~DumpQueue();
  DumpQueue(const DumpQueue&) = delete;
  DumpQueue& operator=(const DumpQueue&) = delete;

  void push(Dump dump);
  /// One for each dump that has ended since the last call, in the order of `push`.
  std::vector<DumpOutcome> take_outcomes();
  void wait_until_idle(std::chrono::milliseconds patience);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::future<void> writer_;
};

}  // namespace dechirp
