#include "pipeline/planning/frame_cursor.hpp"

#include <algorithm>
#include <utility>

namespace dechirp {
namespace {

/// How many of `first`, `first + step`, ... are at most `limit`.
std::int64_t count_up_to(std::int64_t first, std::int64_t step, std::int64_t limit) {
  return limit < first ? 0 : (limit - first) / step + 1;
}

}  // namespace

FrameCursor::FrameCursor(const SearchPlan& plan, std::uint32_t max_frames, std::int64_t from)
    : origin_(plan.span_start(0) - plan.lead),
      length_(plan.bank.length),
      hop_(plan.bank.hop),
      integrate_(plan.bank.integrate),
      decimation_(plan.decimation()),
      half_filter_(plan.bank.filter_samples() / 2),
      tunes_(plan.bank.filter_samples() > 0),
      max_frames_(max_frames),
      next_frame_(first_span_from(from)) {}

std::int64_t FrameCursor::frame_start(std::int64_t frame) const {
  return (origin_ + frame * hop_) * decimation_ - half_filter_;
}

std::int64_t FrameCursor::frame_end(std::int64_t frame) const {
  return frame_start(frame) + (length_ - 1) * decimation_ + 2 * half_filter_ + 1;
}

std::int64_t FrameCursor::first_span_from(std::int64_t position) const {
  return integrate_ * count_up_to(frame_start(0), span_step(), position - 1);
}

std::int64_t FrameCursor::frames_ending_by(std::int64_t position) const {
  return count_up_to(frame_end(0), hop_ * decimation_, position);
}

void FrameCursor::go_back_to(std::int64_t position) {
  next_frame_ = std::min(next_frame_, frames_ending_by(position) / integrate_ * integrate_);
}

std::int64_t FrameCursor::prepare(std::int64_t gap_start, std::int64_t gap_end) {
  // A span that has been begun is finished, even if the samples that it was begun for have since been shed.
  const std::int64_t next_span = (next_frame_ + integrate_ - 1) / integrate_ * integrate_;
  const std::int64_t skip_from = std::max(first_span_from(gap_start), next_span);
  const std::int64_t skip_to = frames_ending_by(gap_end) / integrate_ * integrate_;
  if (skip_from < skip_to) {
    // A job's frames are consecutive, so those before the skip go first.
    if (next_frame_ < skip_from) return frame_end(std::min(next_frame_ + max_frames_, skip_from) - 1);
    next_frame_ = skip_to;
  }
  return frame_end(next_frame_ + max_frames_) - 1;
}

BankJob FrameCursor::advance(std::int64_t end) {
  BankJob job{.restart = std::exchange(fresh_, false), .first_sample = origin_ + next_frame_ * hop_};
  job.frames = std::max<std::int64_t>(frames_ending_by(end) - next_frame_, 0);
  next_frame_ += job.frames;
  if (tunes_) {
    job.first_tuned = std::max(next_tuned_, job.first_sample);
    job.tuned = count_up_to(job.first_tuned * decimation_ + half_filter_ + 1, decimation_, end);
    next_tuned_ = job.first_tuned + job.tuned;
  }
  return job;
}

}  // namespace dechirp
