#include "kernels/simd/bank.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace dechirp::simd {
namespace {

/// Where powers are summed, each trial of a block has a row of its own. Together they should stay in the cache.
constexpr std::size_t kBlockCells = 1 << 17;
/// Spans that one task screens, which share the work of making its group's factor.
constexpr std::uint32_t kScreenedSpans = 8;

std::uint32_t max_block(const BankPlan& bank, std::uint32_t channels) {
  if (bank.integrate * channels == 1) return std::numeric_limits<std::uint32_t>::max();
  // A long frame is beyond the cache in any case, and still gains from sharing work.
  return std::max<std::size_t>(4, kBlockCells / bank.length);
}

/// Calls `take` with each part of `run` that lies in one of the `blocks`. Any part of a block is a block too.
template <class Take>
void cut_at_blocks(TrialBlock run, std::span<const TrialBlock> blocks, Take take) {
  const std::uint32_t end = run.first + run.count;
  auto block = std::ranges::upper_bound(blocks, run.first, {}, [](TrialBlock one) { return one.first + one.count; });
  for (; block != blocks.end() && block->first < end; ++block) {
    const std::uint32_t first = std::max(run.first, block->first);
    take(TrialBlock{first, std::min(end, block->first + block->count) - first});
  }
}

}  // namespace

Bank::Bank(const BackendPlan& plan, std::size_t index, const Kernels& kernels, const FrontEnd<float>& front_end)
    : plan_(plan.banks[index]),
      index_(index),
      kernels_(kernels),
      front_end_(front_end),
      trials_(Trials::make(plan_, kernels, max_block(plan_, plan.input.channels))),
      staged_frames_(Backend::kSlots * plan_.max_frames + plan_.integrate - 1) {
  const std::size_t channels = plan.input.channels;
  conditioners_.reserve(channels);
  conditioners_.emplace_back(plan_, kernels, trials_->transform());
  while (conditioners_.size() < channels) conditioners_.push_back(conditioners_.front());
  staged_.resize(staged_frames_ * channels * padded(plan_.length));
  present_.resize(staged_frames_ * channels);
  pieces_ = cut_into_pieces(std::array{TrialBlock{0, plan_.trial_count()}});
  if (plan_.screen) {
    screener_ = std::make_unique<Screener>(plan_, channels, kernels);
    segments_.resize(present_.size() * screener_->staged_points());
  }
  for (Slot& slot : slots_) {
    if (plan_.screen) {
      slot.scores.resize(std::size_t{plan_.max_spans()} * plan_.screen->lines());
      slot.confirmations.reserve(std::size_t{plan_.max_spans()} * plan_.screen->budget);
    }
    slot.frames.resize(plan_.max_frames * channels);
    if (plan_.returns_profiles()) slot.profiles.resize(slot.frames.size() * kProfileParts);
    if (plan_.returns_rows()) slot.rows.resize(std::size_t{plan_.max_spans()} * plan_.trial_count() * plan_.cells);
  }
}

std::vector<Bank::Piece> Bank::cut_into_pieces(std::span<const TrialBlock> wanted) const {
  std::vector<Piece> pieces;
  std::uint32_t rows = 0;
  for (const TrialBlock& run : wanted) {
    cut_at_blocks(run, trials_->blocks(), [&](TrialBlock part) {
      pieces.push_back({part, std::exchange(rows, rows + part.count)});
    });
  }
  return pieces;
}

WorkspaceSizes Bank::workspace_sizes() const {
  const std::size_t points = padded(plan_.length);
  const WorkspaceSizes sizes{
      .state = points,
      .tile = trials_->tile_points(),
      .rows = trials_->transform().row_cells() * (terms() > 1 ? trials_->blocks().front().count : 1),
      .sums = plan_.circular ? 0 : points / 2};
  return screener_ ? sizes.with(screener_->workspace_sizes()) : sizes;
}

std::size_t Bank::memory_bytes() const {
  const std::size_t finder_cells = plan_.circular ? 0 : searchers_.size() * plan_.cells;
  const std::size_t screen_bytes = (screener_ ? screener_->memory_bytes() : 0) + segments_.size() * sizeof(Iq) +
                                   slots_.size() * slots_.front().scores.size() * sizeof(LineScore);
  return screen_bytes + conditioners_.size() * conditioners_.front().memory_bytes() + staged_.size() * sizeof(Iq) +
         trials_->memory_bytes() + trials_->transform().memory_bytes() +
         (slots_.size() * slots_.front().rows.size() + finder_cells) * sizeof(float);
}

void Bank::set_thread_count(std::size_t threads) {
  while (searchers_.size() < threads)
    searchers_.push_back({PeakFinder<float>(plan_, conditioners_.size(), kernels_.sieve)});
}

void Bank::accept(std::size_t slot, const BankJob& job) {
  if (job.restart) next_number_ = 0;
  Slot& taken = slots_[slot];
  taken.job = job;
  taken.number = std::exchange(next_number_, next_number_ + job.frames);
  taken.serial = std::exchange(next_serial_, next_serial_ + job.frames);
  taken.held = taken.number % plan_.integrate;
  taken.absent = job.rehearsal ? job.rehearsal->absent_frames : 0;
  taken.spans = job.frames == 0 ? 0 : (taken.absent + taken.held + job.frames) / plan_.integrate;
  taken.span_rows = job.rehearsal ? job.rehearsal->trial_count() : plan_.trial_count();
  if (job.rehearsal) taken.rehearsed = cut_into_pieces(job.rehearsal->trials);
  taken.pieces = job.rehearsal ? taken.rehearsed : pieces_;
  taken.is_screened = screener_ && !job.rehearsal;
  taken.confirmations.clear();
  taken.confirmations_skipped = 0;
  taken.peaks.clear();
  taken.peaks_overflowed = 0;
}

BankResults Bank::results(std::size_t slot) const {
  const Slot& done = slots_[slot];
  const std::size_t cells = plan_.returns_rows() ? std::size_t{done.spans} * done.span_rows * plan_.cells : 0;
  return {
      .frames = {done.frames.data(), done.job.frames * conditioners_.size()},
      .peaks = done.peaks,
      .peaks_overflowed = done.peaks_overflowed,
      .rows = {done.rows.data(), cells},
      .confirmations_skipped = done.confirmations_skipped,
      .profiles = std::span(done.profiles)
                      .first(plan_.returns_profiles() ? done.job.frames * conditioners_.size() * kProfileParts : 0)};
}

std::size_t Bank::task_count(std::size_t slot, Step step) const {
  const Slot& active = slots_[slot];
  const BankJob& job = active.job;
  const std::size_t screened = active.is_screened ? active.spans : 0;
  if (step == Step::screen)
    return screened == 0 ? 0 : (screened + kScreenedSpans - 1) / kScreenedSpans * plan_.screen.value().groups();
  if (step == Step::choose) return screened;
  if (step == Step::search)
    return active.is_screened ? active.confirmations.size() : active.spans * active.pieces.size();
  return job.frames * conditioners_.size();
}

void Bank::run_task(std::size_t slot, Step step, std::size_t task, std::size_t thread, Workspace& workspace) {
  Slot& active = slots_[slot];
  const BankJob& job = active.job;
  if (step == Step::screen) return screen(active, task, workspace);
  if (step == Step::choose) return choose(active, task, searchers_[thread].chosen);
  if (step == Step::search && active.is_screened) {
    const auto [span, block] = active.confirmations[task];
    return search(active, span, {block}, searchers_[thread], workspace);
  }
  if (step == Step::search) {
    const std::span<const Piece> pieces = active.pieces;
    return search(active, task / pieces.size(), pieces[task % pieces.size()], searchers_[thread], workspace);
  }
  const std::uint32_t frame = task / conditioners_.size();
  const std::uint32_t channel = task % conditioners_.size();
  Conditioner& conditioner = conditioners_[channel];
  if (step == Step::measure) {
    const std::int64_t first_sample = job.first_sample + std::int64_t{frame} * plan_.hop;
    return conditioner.measure(active.number + frame, front_end_.source(index_, channel), first_sample, workspace);
  }
  active.frames[task] = conditioner.finish(active.number + frame, workspace);
  if (plan_.returns_profiles())
    std::ranges::copy(conditioner.profile(active.number + frame), &active.profiles[task * kProfileParts]);
  const std::size_t place = staged_place(active.serial + frame, channel);
  present_[place] = active.frames[task].valid_samples > 0 ? 1 : 0;
  if (present_[place] == 0) return;
  trials_->stage(conditioner.frame(active.number + frame), staged_frame(place));
  if (active.is_screened) screener_->stage(conditioner.frame(active.number + frame), staged_segments(place), workspace);
}

void Bank::screen(Slot& slot, std::size_t task, Workspace& workspace) {
  const Screen& layout = plan_.screen.value();
  const std::uint32_t group = task % layout.groups();
  const std::uint32_t first_span = task / layout.groups() * kScreenedSpans;
  const std::uint32_t first_line = group * layout.group_lines;
  const std::uint32_t lines = std::min(layout.group_lines, layout.lines() - first_line);
  screener_->begin_group(group, workspace);
  for (std::size_t span = first_span; span < std::min(first_span + kScreenedSpans, slot.spans); ++span) {
    const std::size_t place = staged_place(slot.serial + span, 0);
    screener_->score_group(staged_segments(place), {&present_[place], conditioners_.size()},
                           {&slot.scores[span * layout.lines() + first_line], lines}, workspace);
  }
}

void Bank::choose(Slot& slot, std::uint32_t span, Confirmations& chosen) {
  const std::size_t lines = plan_.screen.value().lines();
  choose_rows(plan_, {&slot.scores[span * lines], lines}, chosen);
  const std::lock_guard lock(slot.mutex);
  slot.confirmations_skipped += chosen.skipped;
  for (const TrialBlock& run : chosen.rows) {
    cut_at_blocks(run, trials_->blocks(), [&](TrialBlock part) { slot.confirmations.push_back({span, part}); });
  }
}

bool Bank::passes(std::span<const Boxcar> boxcars, const float* row, float largest, Workspace& workspace) const {
  if (boxcars.front().width == 1 && largest >= boxcars.front().threshold) return true;
  return kernels_.any_wide_boxcar_passes({row, plan_.cells}, boxcars, workspace.sums.data());
}

void Bank::search(Slot& slot, std::uint32_t span, Piece piece, Searcher& searcher, Workspace& workspace) {
  const RowTransform& transform = trials_->transform();
  const TrialBlock block = piece.block;
  const std::uint32_t channels = conditioners_.size();
  const std::uint64_t first_serial = slot.serial - slot.held - slot.absent + span * plan_.integrate;
  const auto place_of = [&](std::uint32_t term) {
    return staged_place(first_serial + term / channels, term % channels);
  };
  const auto result_row = [&](std::uint32_t member) {
    return &slot.rows[(std::size_t{span} * slot.span_rows + piece.first_row + member) * plan_.cells];
  };
  std::uint32_t first = slot.absent * channels;
  std::uint32_t end = terms();
  while (first < end && present_[place_of(first)] == 0) ++first;
  while (first < end && present_[place_of(end - 1)] == 0) --end;
  if (first == end && plan_.returns_rows()) std::fill_n(result_row(0), std::size_t{block.count} * plan_.cells, 0.0F);

  const std::span<const Boxcar> boxcars = slot.job.rehearsal ? slot.job.rehearsal->boxcars : plan_.boxcars;
  searcher.finder.use_boxcars(boxcars);
  // Where cells are single powers and are tested one by one, a row is written out only if it reaches the threshold.
  const bool can_rule_out = terms() == 1 && !plan_.returns_rows() && boxcars.back().width == 1;

  for (std::uint32_t term = first; term < end; ++term) {
    const std::size_t place = place_of(term);
    if (present_[place] == 0) continue;
    const float* frame = staged_frame(place);
    const std::uint32_t frame_in_span = term / channels;
    for (std::uint32_t member = 0; member < block.count; ++member) {
      trials_->run(frame, frame_in_span, block, member, workspace);
      if (can_rule_out && !transform.may_reach(workspace.tile.data(), boxcars.front().threshold)) continue;
      float* row = &workspace.rows[terms() > 1 ? member * transform.row_cells() : 0];
      const RowUse use = term == first ? RowUse::store : RowUse::add;
      const float largest = transform.write_row(workspace.tile.data(), use, row);
      if (term + 1 < end) continue;

      if (plan_.returns_rows()) {
        std::copy_n(row, plan_.cells, result_row(member));
      } else if (passes(boxcars, row, largest, workspace)) {
        searcher.peaks_overflowed +=
            searcher.finder.find({row, plan_.cells}, span, block.first + member, searcher.peaks);
      }
    }
  }

  if (searcher.peaks.empty() && searcher.peaks_overflowed == 0) return;
  const std::lock_guard lock(slot.mutex);
  slot.peaks.insert(slot.peaks.end(), searcher.peaks.begin(), searcher.peaks.end());
  slot.peaks_overflowed += std::exchange(searcher.peaks_overflowed, 0);
  searcher.peaks.clear();
}

}  // namespace dechirp::simd
