#pragma once

#include <vector>

#include "kernels/opencl/stream_jobs.hpp"

namespace dechirp::opencl {

/// A bank's conditioned frames, as [frame][channel][point]. The spans to search start at frame 0, and the frames of
/// unfinished spans are held for later jobs. Several streams that integrate need a place each to hold them:
///
///   one stream     | held | new            |
///   several        | spans | new | held by stream 0 | held by stream 1 | ...
class FrameStore {
 public:
  FrameStore(Device& device, const BankPlan& bank, std::uint32_t channels, std::uint32_t streams);

  [[nodiscard]] const cl::Buffer& frames() const { return frames_; }
  /// Forgets the stream's unfinished span, and starts another with that many frames of zeros.
  void restart(std::uint32_t stream, std::uint32_t absent_frames);
  /// How many the part would complete, or at most.
  [[nodiscard]] std::uint32_t spans_of(const BankPart& part) const {
    return (held_[part.stream] + part.job->frames) / integrate_;
  }

  /// A job puts its new frames here, and calls the other two before and after it searches the spans.
  [[nodiscard]] std::uint32_t first_new() const { return holds_apart_ ? first_new_ : held_.front(); }
  void gather_spans(std::span<const BankPart> parts, std::size_t slot);
  void hold_rest(std::span<const BankPart> parts);

 private:
  [[nodiscard]] std::uint32_t first_held(std::uint32_t stream) const {
    return holds_apart_ ? first_held_ + stream * (integrate_ - 1) : 0;
  }
  void move(std::uint32_t first_move, std::uint32_t moves);

  const cl::CommandQueue& queue_;
  std::uint32_t integrate_;
  std::uint32_t frame_points_;
  bool holds_apart_;
  std::uint32_t first_new_;
  std::uint32_t first_held_;
  /// By stream.
  std::vector<std::uint32_t> held_;
  cl::Buffer frames_;
  Kernel move_frames_;
  /// From and to: first the moves that gather spans, and then those that hold the rest.
  LaunchList<cl_uint2> move_list_;
  cl_mem moves_ = nullptr;
  std::uint32_t gathering_moves_ = 0;
};

}  // namespace dechirp::opencl
