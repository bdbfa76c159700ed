#include "pipeline/bank_state.hpp"

#include <algorithm>

#include "kernels/operations/chain.hpp"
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
      sensitivity_(*plan_),
      unread_frame_(cursor_.next_frame()) {}

void BankState::add_to_span(const FrameReport& report) {
  constexpr float kLoudRatio = 1.5F;
  constexpr float kLittleExcised = 0.05F;
  open_.valid_fraction += report.valid_samples;
  if (report.valid_samples == 0 || (report.evidence == 0 && plan_->bank.conditioning)) return;
  ++open_.cell_powers;
  if (report.evidence == 0) return;
  open_.doubt += 1 / report.evidence;
  open_.excised += report.excised;
  open_.dc_energy += report.dc_power / report.noise_floor / report.noise_ratio * report.valid_samples;
  if (report.noise_ratio < kLoudRatio || report.excised > kLittleExcised) return;
  ++open_.loud_frames;
  open_.loud_shares += 1 - 1 / report.noise_ratio;
}

void BankState::tally(std::span<const FrameReport> inputs) {
  ++tally_->status.frames;
  for (std::uint32_t channel = 0; const FrameReport& report : inputs) {
    tally_->samples += plan_->bank.length;
    tally_->blanked_samples += report.blanked_samples;
    tally_->blanked_bins += report.blanked_bins;
    tally_->excised_samples += report.excised * plan_->bank.length;
    sensitivity_.add(channel++, report);
  }
}

std::size_t BankState::make_spans(std::int64_t first_frame, const ChainResults& results) {
  const std::size_t frames = results.shares.size();
  const std::int64_t integrate = plan_->bank.integrate;
  for (std::uint32_t place = 0; place < frames; ++place) {
    if (first_frame + place < unread_frame_) continue;
    const FrameShares& frame = results.shares[place];
    if (const std::int64_t span = (first_frame + place) / integrate; (first_frame + place + 1) % integrate == 0)
      spans_.push_back({.number = span, .place = place, .valid_fraction = frame.valid, .excised = frame.excised});
    ++tally_->status.frames;
    if (frame.valid == 0) continue;
    tally_->samples += plan_->bank.hop;
    tally_->excised_samples += frame.excised * plan_->bank.hop;
  }
  return frames;
}

std::size_t BankState::make_spans(std::int64_t first_frame, const BankResults& results) {
  const BankPlan& bank = plan_->bank;
  const std::size_t channels = plan_->stream.channels;
  const std::size_t frames = results.frames.size() / channels;
  std::uint32_t place = 0;
  for (std::size_t i = 0; i < frames; ++i) {
    const std::int64_t frame = first_frame + static_cast<std::int64_t>(i);
    const std::span<const FrameReport> inputs = results.frames.subspan(i * channels, channels);
    for (const FrameReport& report : inputs) add_to_span(report);
    if (tally_ != nullptr && frame >= unread_frame_) tally(inputs);
    if ((frame + 1) % bank.integrate != 0) continue;
    if (frame >= unread_frame_) {
      Span& span = spans_.emplace_back(open_);
      span.number = frame / bank.integrate;
      span.place = place;
      span.valid_fraction /= plan_->cell_powers() * bank.length;
      span.doubt /= std::max(span.cell_powers, 1.0);
      span.excised /= std::max(span.cell_powers, 1.0);
      if (bank.returns_profiles() && span.cell_powers == plan_->cell_powers())
        span.profiles = results.profiles.subspan(i * channels * kProfileParts, channels * kProfileParts);
    }
    ++place;
    open_ = {};
  }
  if (tally_ != nullptr && !spans_.empty()) tally_->status.sensitivity_loss_db = sensitivity_.loss_db();
  return frames;
}

std::span<const Span> BankState::read(std::int64_t first_frame, const BankResults& results) {
  spans_.clear();
  const std::size_t frames =
      plan_->bank.chain ? make_spans(first_frame, *results.chain) : make_spans(first_frame, results);
  const bool has_news = frames > 0 && first_frame + static_cast<std::int64_t>(frames) > unread_frame_;
  if (has_news) unread_frame_ = first_frame + static_cast<std::int64_t>(frames);
  if (tally_ != nullptr && tally_->samples > 0)
    tally_->status.excised_fraction = tally_->excised_samples / static_cast<double>(tally_->samples);
  if (!spans_.empty() || (has_news && plan_->bank.chain)) reader_->read(spans_, results);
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
    const std::int64_t past = plan_->bank.chain ? plan_->lead * plan_->decimation() : 0;
    cursor_.start_from(from - 2 * cursor_.span_step() - past);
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
