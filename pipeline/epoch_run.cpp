#include "pipeline/epoch_run.hpp"

#include <algorithm>

namespace dechirp {

using Clock = std::chrono::steady_clock;

EpochRun::EpochRun(std::shared_ptr<const Epoch> epoch, const InputSettings& input, const std::vector<bool>& wanted,
                   Compute& compute, ResultSink& sink, Tallies& tallies)
    : epoch_(std::move(epoch)),
      input_(input),
      compute_(compute),
      tallies_(tallies),
      timeline_(input.sample_rate_hz),
      context_{sink, timeline_, epoch_->number, epoch_->center_frequency_hz},
      lanes_(wanted.size()) {
  job_.banks.resize(wanted.size());
  for (std::size_t bank = 0; bank < wanted.size(); ++bank) {
    want(bank, wanted[bank]);
    const SearchPlan& plan = (*epoch_->searches)[bank];
    if (!plan.bank.circular) look_back_ = std::max(look_back_, 3 * plan.decimation() * plan.bank.length);
  }
}

void EpochRun::want(std::size_t bank, bool wanted) {
  if (!wanted) lanes_[bank].reset();
  if (!wanted || lanes_[bank]) return;
  const SearchPlan& plan = (*epoch_->searches)[bank];
  lanes_[bank] =
      std::make_shared<Lane>(plan, FrameCursor(plan, compute_.plan.banks[bank].max_frames, position_), context_,
                             plan.role == SearchPlan::Role::detections ? &tallies_.banks[bank] : nullptr);
}

void EpochRun::submit(History& history, bool closed) {
  while (submitted_ - collected_ < Backend::kSlots && submit_one(history, closed)) {
  }
}

bool EpochRun::submit_one(History& history, bool closed) {
  const bool has_samples = !history.empty() && history.oldest().epoch == epoch_;
  if (!has_samples && !closed) return false;
  const std::int64_t gap_end = has_samples ? history.oldest().index : kNever;

  std::int64_t limit = 2 * kNever;
  std::int64_t first_needed = gap_end;
  for (const auto& lane : lanes_) {
    if (!lane) continue;
    FrameCursor& cursor = lane->cursor();
    limit = std::min(limit, cursor.prepare(data_end_, gap_end));
    first_needed = std::min(first_needed, cursor.frame_start(cursor.next_frame()));
  }
  // The part of a gap that no frame reads costs nothing, however long it is.
  if (!has_samples && first_needed > kNever / 2) return false;
  position_ = std::max(position_, first_needed);
  limit = std::min(limit, position_ + compute_.plan.input.slot_samples);

  Flight& flight = flights_[submitted_ % flights_.size()];
  JobRecord& record = flight.record = {.position = position_, .staging = Clock::now()};
  flight.arrivals.clear();
  job_.position = position_;
  job_.missing = position_ < gap_end;
  if (job_.missing) {
    position_ = std::min(limit, gap_end);
  } else {
    stage(history, limit, flight);
  }
  record.samples = job_.samples = position_ - job_.position;

  const bool completes_span = cut_frames(flight);
  record.submitting = Clock::now();
  record.timed = job_.timed = tallies_.meter.should_time(completes_span && !job_.missing, record.submitting);
  compute_.backend->submit(job_);
  record.submitted = Clock::now();
  ++submitted_;
  return true;
}

/// Gives each bank its part of the job, and returns whether a search completes a span in it.
bool EpochRun::cut_frames(Flight& flight) {
  bool completes_span = false;
  flight.settled = position_;
  flight.parts.resize(lanes_.size());
  for (std::size_t bank = 0; bank < lanes_.size(); ++bank) {
    job_.banks[bank] = {};
    if (!lanes_[bank]) continue;
    FrameCursor& cursor = lanes_[bank]->cursor();
    const std::int64_t first_frame = cursor.next_frame();
    flight.parts[bank] = {lanes_[bank], first_frame};
    job_.banks[bank] = cursor.advance(position_);
    if (!lanes_[bank]->is_search()) continue;
    flight.settled = std::min(flight.settled, cursor.unfinished_from());
    const BankPlan& plan = compute_.plan.banks[bank];
    const std::int64_t spans = cursor.next_frame() / plan.integrate - first_frame / plan.integrate;
    flight.record.trial_samples +=
        static_cast<double>(spans) * plan.integrate * input_.channels * plan.trial_count() * plan.length;
    completes_span |= spans > 0;
  }
  return completes_span;
}

/// A slot takes all that has arrived, so a late pipeline batches by itself and a punctual one adds no wait.
void EpochRun::stage(History& history, std::int64_t limit, Flight& flight) {
  const std::span<std::byte> slot = compute_.backend->free_slot();
  while (position_ < limit && !history.empty()) {
    const Stretch& stretch = history.oldest();
    if (stretch.epoch != epoch_ || stretch.index != position_) break;
    const std::int64_t count = std::min(stretch.samples, limit - position_);
    timeline_.add(position_, count, stretch.time_ns);
    flight.arrivals.push_back({position_ + count, stretch.received});
    history.take(count, &slot[(position_ - job_.position) * input_.sample_bytes()]);
    position_ += count;
  }
  data_end_ = position_;
  tallies_.samples_unpacked += (position_ - job_.position) * input_.channels;
}

void EpochRun::collect(std::chrono::microseconds patience) {
  const JobResults* results = compute_.backend->collect(patience);
  if (results == nullptr) return;
  Flight& flight = flights_[collected_++ % flights_.size()];
  flight.record.collected = Clock::now();
  flight.record.device = results->times;
  tallies_.samples_clipped += results->clipped_samples;
  for (std::size_t bank = 0; bank < flight.parts.size(); ++bank) deliver(flight, bank, results->banks[bank]);
  flight.record.published = Clock::now();
  tallies_.meter.add(flight.record);
  tallies_.samples_processed += timeline_.count(settled_, flight.settled);
  settled_ = flight.settled;
  timeline_.forget_before(settled_ - look_back_);
}

void EpochRun::deliver(Flight& flight, std::size_t bank, const BankResults& results) {
  const std::shared_ptr<Lane> lane = std::move(flight.parts[bank].lane);
  if (!lane) return;
  const std::span<const Span> spans = lane->read(flight.parts[bank].first_frame, results);
  if (!lane->is_search() || flight.arrivals.empty()) return;
  const TimePoint now = Clock::now();
  const std::int64_t integrate = compute_.plan.banks[bank].integrate;
  for (const Span& span : spans) {
    const std::int64_t end = lane->cursor().frame_end((span.number + 1) * integrate - 1);
    const TimePoint received = std::ranges::lower_bound(flight.arrivals, end, {}, &Arrival::end)->time;
    tallies_.latency.add(now - received);
    flight.record.received = std::min(received, flight.record.received.value_or(received));
  }
}

void EpochRun::flush() {
  for (const auto& lane : lanes_) {
    if (lane) lane->flush();
  }
}

}  // namespace dechirp
