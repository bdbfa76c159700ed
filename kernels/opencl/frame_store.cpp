#include "kernels/opencl/frame_store.hpp"

namespace dechirp::opencl {

FrameStore::FrameStore(Device& device, const BankPlan& bank, std::uint32_t channels, std::uint32_t streams)
    : queue_(device.queue()),
      integrate_(bank.integrate),
      frame_points_(channels * bank.length),
      holds_apart_(streams > 1 && bank.integrate > 1),
      first_new_(holds_apart_ ? bank.max_spans() * integrate_ : 0),
      first_held_(first_new_ + bank.max_frames),
      held_(streams),
      frames_(device.filled((first_held_ + std::size_t{streams} * (integrate_ - 1)) * frame_points_, Iq{})),
      move_frames_(device.kernel("move_frames")),
      move_list_(device, holds_apart_ ? first_held_ : 0) {}

void FrameStore::restart(std::uint32_t stream, std::uint32_t absent_frames) {
  const std::size_t frame_bytes = frame_points_ * sizeof(Iq);
  held_[stream] = absent_frames;
  if (absent_frames > 0)
    queue_.enqueueFillBuffer(frames_, Iq{}, first_held(stream) * frame_bytes, absent_frames * frame_bytes);
}

void FrameStore::gather_spans(std::span<const BankPart> parts, std::size_t slot) {
  if (!holds_apart_) return;
  move_list_.begin(slot);
  // A stream's frames count from the first that it holds.
  for (const bool gathers : {true, false}) {
    gathering_moves_ = move_list_.size();
    for (std::uint32_t first_new = first_new_; const BankPart& part : parts) {
      const std::uint32_t held = held_[part.stream];
      const std::uint32_t in_spans = spans_of(part) * integrate_;
      const std::uint32_t end = gathers ? in_spans : held + part.job->frames;
      for (std::uint32_t frame = gathers ? 0 : std::max(in_spans, held); frame < end; ++frame) {
        const std::uint32_t from = frame < held ? first_held(part.stream) + frame : first_new + frame - held;
        move_list_.add({{from, gathers ? move_list_.size() : first_held(part.stream) + frame - in_spans}});
      }
      first_new += part.job->frames;
    }
  }
  moves_ = move_list_.upload();
  move(0, gathering_moves_);
}

void FrameStore::hold_rest(std::span<const BankPart> parts) {
  const std::size_t frame_bytes = frame_points_ * sizeof(Iq);
  if (holds_apart_) move(gathering_moves_, move_list_.size() - gathering_moves_);
  for (const BankPart& part : parts) {
    const std::uint32_t in_spans = spans_of(part) * integrate_;
    std::uint32_t& held = held_[part.stream];
    held += part.job->frames - in_spans;
    if (!holds_apart_ && in_spans > 0 && held > 0) {
      queue_.enqueueCopyBuffer(frames_, frames_, in_spans * frame_bytes, 0, held * frame_bytes);
    }
  }
}

void FrameStore::move(std::uint32_t first_move, std::uint32_t moves) {
  if (moves > 0)
    move_frames_({moves * divide_up(frame_points_, kGroupSize)}, moves_, first_move, frame_points_, frames_);
}

}  // namespace dechirp::opencl
