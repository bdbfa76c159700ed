#include "pipeline/bank_state.hpp"

#include <algorithm>

#include "pipeline/arrays.hpp"
#include "pipeline/post/detector.hpp"

namespace dechirp {

BankState::BankState(std::shared_ptr<const SearchPlan> plan, std::uint32_t max_frames, std::int64_t from,
                     const EpochContext& context, SearchTally* tally)
    : plan_(std::move(plan)),
      context_(context),
      cursor_(*plan_, max_frames, from),
      tally_(tally),
      reader_(tally != nullptr ? make_detector(*plan_, context, tally->status, -kNever)
                               : make_array_reader(*plan_, context)),
      unread_frame_(cursor_.next_frame()) {}

std::span<const Span> BankState::read(std::int64_t first_frame, const BankResults& results) {
  const BankPlan& bank = plan_->bank;
  const std::size_t frames = results.frames.size() / plan_->stream.channels;
  spans_.clear();
  std::uint32_t place = 0;
  for (std::size_t i = 0; i < frames; ++i) {
    const std::int64_t frame = first_frame + static_cast<std::int64_t>(i);
    const bool is_counted = tally_ != nullptr && frame >= unread_frame_;
    if (is_counted) ++tally_->status.frames;
    for (const FrameReport& report : results.frames.subspan(i * plan_->stream.channels, plan_->stream.channels)) {
      open_.valid_fraction += report.valid_samples;
      if (report.valid_samples > 0 && (report.evidence > 0 || !bank.conditioning)) {
        ++open_.cell_powers;
        open_.doubt += report.evidence > 0 ? 1 / report.evidence : 0;
      }
      if (!is_counted) continue;
      tally_->samples += bank.length;
      tally_->blanked_samples += report.blanked_samples;
      tally_->blanked_bins += report.blanked_bins;
    }
    if ((frame + 1) % bank.integrate != 0) continue;
    if (frame >= unread_frame_) {
      spans_.push_back({.number = frame / bank.integrate,
                        .place = place,
                        .valid_fraction = open_.valid_fraction / (plan_->cell_powers() * bank.length),
                        .cell_powers = open_.cell_powers,
                        .doubt = open_.doubt / std::max(open_.cell_powers, 1.0)});
    }
    ++place;
    open_ = {};
  }
  if (frames > 0) unread_frame_ = std::max(unread_frame_, first_frame + static_cast<std::int64_t>(frames));
  if (!spans_.empty()) reader_->read(spans_, results);
  has_read_ |= !spans_.empty();
  return spans_;
}

void BankState::resume(std::uint32_t max_frames) {
  cursor_ = FrameCursor(*plan_, max_frames, cursor_.frame_start(unread_frame_ - unread_frame_ % plan_->bank.integrate));
  open_ = {};
}

void BankState::follow(Progress progress) {
  const std::int64_t from = progress.reported + 1 - cursor_.span_step();
  if (plan_->bank.circular) {
    // A span with no new sample could only repeat what has been reported.
    const std::int64_t span_samples = cursor_.frame_end(plan_->bank.integrate - 1) - cursor_.frame_start(0);
    cursor_.start_from(std::max(from, progress.covered + 1 - span_samples));
  } else {
    // What lies just before is read too, so that its ghosts are known for what they are.
    cursor_.start_from(from - 2 * cursor_.span_step());
  }
  unread_frame_ = cursor_.next_frame();
  followed_ = progress;
  reader_ = make_detector(*plan_, context_, tally_->status, progress.reported);
}

std::optional<BankState::Progress> BankState::progress() const {
  if (!has_read_) return followed_;
  const std::int64_t span = unread_frame_ / plan_->bank.integrate;
  const std::int64_t frame = span * plan_->bank.integrate;
  const std::int64_t covered = cursor_.frame_end(frame - 1);
  if (plan_->bank.circular) return Progress{cursor_.frame_start(frame), covered};
  const std::int64_t reported = (plan_->span_start(span) - plan_->horizon()) * plan_->decimation();
  return Progress{std::max(reported, followed_ ? followed_->reported : -kNever), covered};
}

}  // namespace dechirp
