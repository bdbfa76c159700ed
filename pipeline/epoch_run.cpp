#include "pipeline/epoch_run.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/operations/chain.hpp"
#include "pipeline/planning/history_size.hpp"
#include "pipeline/post/detector.hpp"

namespace dechirp {
namespace {

using Clock = std::chrono::steady_clock;

bool is_same_search(const SearchPlan& old, const SearchPlan& plan) {
  SearchSettings moved = old.settings;
  moved.origin = plan.settings.origin;
  moved.search = plan.settings.search;
  return old.role == plan.role && moved == plan.settings;
}

}  // namespace

EpochRun::EpochRun(Epoch epoch, const std::vector<bool>& wanted, History& history, Compute& compute, ResultSink& sink,
                   Tallies& tallies)
    : epoch_(epoch),
      history_(history),
      compute_(compute),
      tallies_(tallies),
      timeline_(compute.settings->input.sample_rate_hz),
      context_{sink, timeline_, epoch.number, epoch.center_frequency_hz, tallies.diagnoser},
      states_(wanted.size()),
      first_index_(history.waiting()->index),
      taken_end_(first_index_) {
  for (std::size_t bank = 0; bank < wanted.size(); ++bank) want(bank, wanted[bank]);
  measure_reach();
}

void EpochRun::measure_reach() {
  redo_samples_ = samples_to_redo(compute_.settings->input, *compute_.searches);
  look_back_ = 0;
  for (const SearchPlan& plan : *compute_.searches) {
    if (plan.bank.circular) continue;
    const std::int64_t held = plan.bank.chain ? std::llround(detector_memory_samples(plan)) : 0;
    look_back_ = std::max({look_back_, 3 * plan.decimation() * plan.bank.length, held});
  }
}

std::shared_ptr<BankState> EpochRun::make_state(std::size_t bank, std::int64_t from) {
  const SearchPlan& plan = (*compute_.searches)[bank];
  SearchTally* const tally =
      plan.role == SearchPlan::Role::detections ? &tallies_.searches[plan.settings.name] : nullptr;
  return std::make_shared<BankState>(std::shared_ptr<const SearchPlan>(compute_.searches, &plan),
                                     compute_.plan.banks[bank].max_frames, from, context_, tally);
}

void EpochRun::want(std::size_t bank, bool wanted) {
  if (!wanted) states_[bank].reset();
  if (wanted && !states_[bank]) states_[bank] = make_state(bank, position_);
}

void EpochRun::abandon() {
  for (Flight& flight : flights_) flight.parts.clear();
  collected_ = submitted_;
}

void EpochRun::resume(const std::vector<bool>& wanted) {
  replace_states(wanted);
  measure_reach();
  rewind();
}

void EpochRun::replace_states(const std::vector<bool>& wanted) {
  std::vector<std::shared_ptr<BankState>> old_states =
      std::exchange(states_, std::vector<std::shared_ptr<BankState>>(wanted.size()));
  for (std::size_t bank = 0; bank < wanted.size(); ++bank) {
    if (!wanted[bank]) continue;
    const SearchPlan& plan = (*compute_.searches)[bank];
    const auto namesake = std::ranges::find_if(old_states, [&](const auto& state) {
      return state && state->plan().role == plan.role && state->plan().settings.name == plan.settings.name &&
             state->plan().settings.kind == plan.settings.kind && state->plan().bank.circular == plan.bank.circular;
    });
    const std::shared_ptr<BankState> old = namesake == old_states.end() ? nullptr : std::move(*namesake);
    if (old && is_same_search(old->plan(), plan)) {
      states_[bank] = old;
      old->resume(compute_.plan.banks[bank].max_frames);
    } else {
      states_[bank] = make_state(bank, settled());
      if (!states_[bank]->is_search()) continue;
      const auto removed = removed_.find(plan.settings.name);
      const std::int64_t from = std::max(settled(), removed == removed_.end() ? -kNever : removed->second);
      if (old) old->hand_over();
      // What the old search had yet to decide, the new one finds again.
      states_[bank]->follow((old ? old->progress() : std::nullopt).value_or(BankState::Progress{from, from}));
    }
  }
  for (const auto& state : old_states) {
    if (!state) continue;
    state->flush();
    if (const auto progress = state->progress(); progress && state->is_search()) {
      removed_[state->plan().settings.name] = progress->covered;
    }
  }
  std::erase_if(removed_, [this](const auto& removed) { return removed.second <= settled(); });
}

/// Moves each bank back far enough to rebuild its noise estimate, and the input back to the earliest of them.
void EpochRun::rewind() {
  const std::int64_t kept_from = history_.count_back({epoch_.number, taken_end_}, kNever);
  if (const std::int64_t forgotten = timeline_.count(settled_, kept_from); settled_ < kept_from && forgotten > 0) {
    tallies_.drop(context_.sink, {epoch_.number, settled()}, forgotten,
                  "a span is too long for the history to redo it");
    settled_ = kept_from;
  }
  position_ = taken_end_;
  for (const auto& state : states_) {
    if (!state) continue;
    FrameCursor& cursor = state->cursor();
    if (const auto warm_up = std::llround(state->plan().bank.needs().warm_up_samples); warm_up > 0) {
      cursor.go_back_to(history_.count_back({epoch_.number, cursor.unfinished_from()}, warm_up));
    }
    position_ = std::min(position_, cursor.unfinished_from());
  }
  data_end_ = position_;
  // A back end that keeps up falls behind by less than it redoes, so that much must not count as overload.
  history_.extend(std::min(taken_end_ - std::max(position_, kept_from), redo_samples_));
}

double EpochRun::work_in_flight() const {
  double work = 0;
  for (std::uint64_t job = collected_; job < submitted_; ++job)
    work += flights_[job % flights_.size()].record.trial_samples;
  return work;
}

std::int64_t EpochRun::samples_to_keep(std::int64_t history, bool may_resume) const {
  if (data_end_ < taken_end_) return kNever;
  const auto samples_of = [this](std::uint64_t job) { return flights_[job % flights_.size()].record.samples; };
  const std::int64_t looked_back = history > 0 ? history + samples_of(collected_ - 1) : 0;
  return std::max(may_resume ? redo_samples_ : 0, looked_back) + (in_flight() ? samples_of(collected_) : 0);
}

void EpochRun::submit(bool closed) {
  while (submitted_ - collected_ < Backend::kSlots && submit_one(closed)) {
  }
}

bool EpochRun::submit_one(bool closed) {
  const Stretch* const next = history_.next({epoch_.number, data_end_});
  const bool has_samples = next != nullptr;
  if (!has_samples && !closed) return false;
  const std::int64_t gap_end = has_samples ? std::max(next->index, data_end_) : kNever;

  std::int64_t limit = 2 * kNever;
  std::int64_t first_needed = gap_end;
  for (const auto& state : states_) {
    if (!state) continue;
    FrameCursor& cursor = state->cursor();
    limit = std::min(limit, cursor.prepare(data_end_, gap_end));
    first_needed = std::min(first_needed, cursor.frame_start(cursor.next_frame()));
  }
  // The part of a gap that no frame reads costs nothing, however long it is.
  if (!has_samples && first_needed > kNever / 2) return false;
  position_ = std::max(position_, first_needed);
  limit = std::min(limit, position_ + std::min<std::int64_t>(compute_.plan.input.slot_samples, job_samples_));

  Flight& flight = flights_[submitted_ % flights_.size()];
  JobRecord& record = flight.record = {.position = position_, .staging = Clock::now()};
  flight.arrivals.clear();
  job_.position = position_;
  job_.missing = position_ < gap_end;
  if (job_.missing) {
    position_ = std::min(limit, gap_end);
  } else {
    stage(limit, flight);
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
  flight.parts.resize(states_.size());
  job_.banks.resize(states_.size());
  for (std::size_t bank = 0; bank < states_.size(); ++bank) {
    job_.banks[bank] = {};
    if (!states_[bank]) continue;
    FrameCursor& cursor = states_[bank]->cursor();
    const std::int64_t first_frame = cursor.next_frame();
    flight.parts[bank] = {states_[bank], first_frame};
    job_.banks[bank] = cursor.advance(position_);
    job_.banks[bank].wants_arrays = states_[bank]->wants_power();
    if (!states_[bank]->is_search()) continue;
    flight.settled = std::min(flight.settled, cursor.unfinished_from());
    const BankPlan& plan = compute_.plan.banks[bank];
    const std::int64_t spans = cursor.next_frame() / plan.integrate - first_frame / plan.integrate;
    flight.record.trial_samples +=
        static_cast<double>(spans) * plan.integrate * trial_samples_per_frame(plan, compute_.plan.input.channels);
    completes_span |= spans > 0;
  }
  return completes_span;
}

/// A slot takes all that has arrived, so a late pipeline batches by itself and a punctual one adds no wait.
void EpochRun::stage(std::int64_t limit, Flight& flight) {
  const std::span<std::byte> slot = compute_.backend->free_slot();
  const std::size_t sample_bytes = compute_.settings->input.sample_bytes();
  while (position_ < limit) {
    const Stretch* const stretch = history_.next({epoch_.number, position_});
    if (stretch == nullptr || stretch->index > position_) break;
    const std::int64_t count = std::min(stretch->end(), limit) - position_;
    if (position_ >= taken_end_) {
      timeline_.add(position_, count, stretch->stamp);
      taken_end_ = position_ + count;
    }
    flight.arrivals.push_back({position_ + count, stretch->received});
    history_.read(*stretch, position_, count, &slot[(position_ - job_.position) * sample_bytes]);
    position_ += count;
  }
  history_.finish_reads();
  data_end_ = position_;
  tallies_.samples_unpacked += (position_ - job_.position) * compute_.plan.input.channels;
}

bool EpochRun::collect(std::chrono::microseconds patience) {
  const JobResults* results = compute_.backend->collect(patience);
  if (results == nullptr) return false;
  Flight& flight = flights_[collected_++ % flights_.size()];
  flight.record.collected = Clock::now();
  flight.record.device = results->times;
  tallies_.samples_clipped += results->clipped_samples;
  deliver(flight, *results);
  flight.record.published = Clock::now();
  tallies_.meter.add(flight.record);
  size_jobs(flight.record);
  settle(flight.settled);
  return true;
}

void EpochRun::size_jobs(const JobRecord& done) {
  constexpr std::chrono::duration<double> kLongestReading{0.1};
  constexpr std::int64_t kLeastSamples = 4096;
  const double excess = (done.published - done.collected) / kLongestReading;
  job_samples_ = excess > 1 ? std::max<std::int64_t>(std::llround(done.samples / excess / 2), kLeastSamples)
                            : std::min(job_samples_ + job_samples_ / 8, kNever);
}

void EpochRun::settle(std::int64_t end) {
  if (end <= settled_) return;
  tallies_.samples_processed += timeline_.count(settled_, end);
  settled_ = end;
  timeline_.forget_before(settled_ - look_back_);
}

/// Searches take turns by where their spans end, so that the order of detections does not depend on where jobs do.
void EpochRun::deliver(Flight& flight, const JobResults& results) {
  undecided_.clear();
  for (std::size_t bank = 0; bank < flight.parts.size(); ++bank) {
    Part& part = flight.parts[bank];
    if (part.state) part.spans = part.state->read(part.first_frame, results.banks[bank]);
    for (const Span& span : part.spans) undecided_.push_back({part.state->cursor().span_end(span.number), bank, &span});
  }
  std::ranges::sort(undecided_, {}, [](const Undecided& one) { return std::pair(one.end, one.bank); });
  for (const Undecided& one : undecided_) flight.parts[one.bank].state->decide(*one.span);
  for (Part& part : flight.parts) measure_latency(flight, std::exchange(part, {}));
}

void EpochRun::measure_latency(Flight& flight, const Part& part) {
  const std::span<const Span> spans = part.spans;
  if (spans.empty() || !part.state->is_search() || flight.arrivals.empty()) return;
  const TimePoint now = Clock::now();
  const auto end_of = [&](const Span& span) { return part.state->cursor().span_end(span.number); };
  for (auto span = spans.begin(); span != spans.end();) {
    const Arrival& arrival = *std::ranges::lower_bound(flight.arrivals, end_of(*span), {}, &Arrival::end);
    const auto later = std::ranges::upper_bound(span + 1, spans.end(), arrival.end, {}, end_of);
    tallies_.latency.add(now - arrival.time, later - span);
    flight.record.received = std::min(arrival.time, flight.record.received.value_or(arrival.time));
    span = later;
  }
}

void EpochRun::flush() {
  for (const auto& state : states_) {
    if (state) state->flush();
  }
  // After a reload to no searches, no job has done so.
  settle(taken_end_);
}

}  // namespace dechirp
