#pragma once

#include "daemon/stream_outlet.hpp"
#include "io/live_source.hpp"

namespace dechirp {

/// Moves messages from a source into the pipeline, and reports when they stop coming.
class InputReader {
 public:
  using Clock = Engine::Clock;

  InputReader(LiveSource& source, Engine& pipeline, StreamOutlet& outlet);

  /// Reads for a millisecond at most, and returns whether it stopped only for that reason. `busy` is whether the
  /// pipeline has work in hand.
  bool read(bool busy);
  /// Whether `read` has a message to take at once.
  [[nodiscard]] bool has_message() { return unpushed_.empty() && source_.has_message(); }
  /// Whether messages wait for their turn, or for the searches to be planned. Nothing signals when that is over.
  [[nodiscard]] bool holds() const { return !unpushed_.empty() || source_.holds(); }
  /// Call a few times a second.
  void check_silence(double silence_s);

  [[nodiscard]] bool silent() const { return silent_; }
  [[nodiscard]] Clock::time_point last_block() const { return last_block_; }
  /// Whether a stream has ended since this last returned true.
  bool take_end() { return std::exchange(ended_, false); }

 private:
  bool push_rest();
  void push(const Block& block, Clock::time_point received);

  LiveSource& source_;
  Engine& pipeline_;
  StreamOutlet& outlet_;
  /// What is left of the message last taken, and why any of the rest of it was refused.
  std::span<const Block> unpushed_;
  std::string refusal_;
  Clock::time_point last_block_ = Clock::now();
  bool silent_ = false;
  bool ended_ = false;
};

}  // namespace dechirp
