#pragma once

#include <cstdint>

#include "kernels/backend.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// Further than any stream position, and safe to add to.
inline constexpr std::int64_t kNever = std::int64_t{1} << 60;

/// Which of a bank's frames comes next in an epoch. Positions count input samples.
class FrameCursor {
 public:
  /// A cursor that starts in mid-stream takes the first span that reads nothing before `from`.
  FrameCursor(const SearchPlan& plan, std::uint32_t max_frames, std::int64_t from = -kNever);

  /// Before any work, these move it: to the first span that reads nothing before a position, and back to the first
  /// that reads anything from a position on.
  void start_from(std::int64_t position) { next_frame_ = first_span_from(position); }
  void go_back_to(std::int64_t position);
  /// Passes over the spans that lie wholly in the gap [gap_start, gap_end), and returns how far the next job may go.
  std::int64_t prepare(std::int64_t gap_start, std::int64_t gap_end);
  /// Takes the work that the samples up to `end` allow.
  BankJob advance(std::int64_t end);

  [[nodiscard]] std::int64_t next_frame() const { return next_frame_; }
  /// The samples that a frame reads.
  [[nodiscard]] std::int64_t frame_start(std::int64_t frame) const;
  [[nodiscard]] std::int64_t frame_end(std::int64_t frame) const;
  [[nodiscard]] std::int64_t span_end(std::int64_t span) const { return frame_end((span + 1) * integrate_ - 1); }
  /// Where the first span that is not complete starts.
  [[nodiscard]] std::int64_t unfinished_from() const { return frame_start(next_frame_ - next_frame_ % integrate_); }
  /// From one span's start to the next's, and the first such start at or after a position.
  [[nodiscard]] std::int64_t span_step() const { return integrate_ * hop_ * decimation_; }
  [[nodiscard]] std::int64_t span_start_from(std::int64_t position) const {
    return frame_start(first_span_from(position));
  }

 private:
  /// The first frame of the first span that starts at or after a position.
  [[nodiscard]] std::int64_t first_span_from(std::int64_t position) const;
  [[nodiscard]] std::int64_t frames_ending_by(std::int64_t position) const;

  std::int64_t origin_;
  std::int64_t length_;
  std::int64_t hop_;
  std::int64_t integrate_;
  std::int64_t decimation_;
  std::int64_t half_filter_;
  bool tunes_;
  std::int64_t max_frames_;

  std::int64_t next_frame_ = 0;
  std::int64_t next_tuned_ = -kNever;
  bool fresh_ = true;
};

}  // namespace dechirp
