#pragma once

#include "daemon/outlets.hpp"
#include "io/live_source.hpp"

namespace dechirp {

/// Moves messages from a source into the pipeline, and reports when they stop coming.
class InputReader {
 public:
  using Clock = Engine::Clock;

  InputReader(LiveSource& source, Engine& pipeline, Outlets& outlets);

  /// Reads for a millisecond at most, and returns whether it stopped only for that reason. `busy` is whether the
  /// pipeline has work in hand.
  bool read(bool busy);
  /// Call a few times a second.
  void check_silence(double silence_s);

  [[nodiscard]] bool silent() const { return silent_; }
  [[nodiscard]] Clock::time_point last_block() const { return last_block_; }
  /// Whether a stream has ended since this last returned true.
  bool take_end() { return std::exchange(ended_, false); }

 private:
  void push_all(std::span<const Block> blocks, Clock::time_point received);
  void push(const Block& block, Clock::time_point received);

  LiveSource& source_;
  Engine& pipeline_;
  Outlets& outlets_;
  Clock::time_point last_block_ = Clock::now();
  bool silent_ = false;
  bool ended_ = false;
};

}  // namespace dechirp
