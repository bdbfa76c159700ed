#include "kernels/simd/bank.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace dechirp::simd {
namespace {

/// Input samples that one task tunes, or so.
constexpr std::uint32_t kTunedInputs = 8192;
/// Where powers are summed, each trial of a block has a row of its own. Together they should stay in the cache.
constexpr std::size_t kBlockCells = 1 << 17;

std::uint32_t max_block(const BankPlan& bank, std::uint32_t channels) {
  if (bank.integrate * channels == 1) return std::numeric_limits<std::uint32_t>::max();
  // A long frame is beyond the cache in any case, and still gains from sharing work.
  return std::max<std::size_t>(4, kBlockCells / bank.length);
}

std::uint32_t tuned_per_task(const BankPlan& bank) {
  return std::max(1U, kTunedInputs / (bank.tuner ? bank.tuner->decimation : 1));
}

}  // namespace

Bank::Bank(const BackendPlan& plan, std::size_t index, const Kernels& kernels, FrontEnd<float>& front_end)
    : plan_(plan.banks[index]),
      index_(index),
      kernels_(kernels),
      front_end_(front_end),
      trials_(Trials::make(plan_, kernels, max_block(plan_, plan.input.channels))),
      staged_frames_(Backend::kSlots * plan_.max_frames + plan_.integrate - 1) {
  const std::size_t channels = plan.input.channels;
  for (std::size_t channel = 0; channel < channels; ++channel) conditioners_.emplace_back(plan_);
  staged_.resize(staged_frames_ * channels * padded(plan_.length));
  for (Slot& slot : slots_) {
    slot.frames.resize(plan_.max_frames * channels);
    if (plan_.returns_rows()) slot.rows.resize(std::size_t{plan_.max_spans()} * plan_.trial_count() * plan_.cells);
  }
}

WorkspaceSizes Bank::workspace_sizes() const {
  const std::size_t points = padded(plan_.length);
  return {.state = points,
          .tile = trials_->tile_points(),
          .rows = trials_->transform().row_cells() * (terms() > 1 ? trials_->blocks().front().count : 1),
          .sums = plan_.circular ? 0 : points / 2};
}

std::size_t Bank::memory_bytes() const {
  const std::size_t finder_cells = plan_.circular ? 0 : searchers_.size() * plan_.cells;
  return conditioners_.size() * conditioners_.front().memory_bytes() + staged_.size() * sizeof(Iq) +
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
  taken.spans = (taken.number % plan_.integrate + job.frames) / plan_.integrate;
  taken.peaks.clear();
  taken.peaks_overflowed = 0;
}

BankResults Bank::results(std::size_t slot) const {
  const Slot& done = slots_[slot];
  const std::size_t cells = plan_.returns_rows() ? std::size_t{done.spans} * plan_.trial_count() * plan_.cells : 0;
  return {.frames = {done.frames.data(), done.job.frames * conditioners_.size()},
          .peaks = done.peaks,
          .peaks_overflowed = done.peaks_overflowed,
          .rows = {done.rows.data(), cells}};
}

std::size_t Bank::task_count(std::size_t slot, Step step) const {
  const BankJob& job = slots_[slot].job;
  if (step == Step::tune) return (job.tuned + tuned_per_task(plan_) - 1) / tuned_per_task(plan_);
  if (step == Step::search) return slots_[slot].spans * trials_->blocks().size();
  return job.frames * conditioners_.size();
}

void Bank::run_task(std::size_t slot, Step step, std::size_t task, std::size_t thread, Workspace& workspace) {
  Slot& active = slots_[slot];
  const BankJob& job = active.job;
  if (step == Step::tune) {
    const std::uint32_t done = task * tuned_per_task(plan_);
    return front_end_.tune(index_, job.first_tuned + done, std::min(tuned_per_task(plan_), job.tuned - done));
  }
  if (step == Step::search) {
    const std::vector<TrialBlock>& blocks = trials_->blocks();
    return search(active, task / blocks.size(), blocks[task % blocks.size()], searchers_[thread], workspace);
  }
  const std::uint32_t frame = task / conditioners_.size();
  const std::uint32_t channel = task % conditioners_.size();
  Conditioner<float>& conditioner = conditioners_[channel];
  if (step == Step::measure) {
    const std::int64_t first_sample = job.first_sample + std::int64_t{frame} * plan_.hop;
    return conditioner.measure(active.number + frame, front_end_.source(index_, channel), first_sample,
                               workspace.state);
  }
  active.frames[task] = conditioner.finish(active.number + frame, workspace.state);
  trials_->stage(conditioner.frame(active.number + frame), staged_frame(active.serial + frame, channel));
}

float* Bank::staged_frame(std::uint64_t serial, std::size_t channel) {
  return as_floats(&staged_[(serial % staged_frames_ * conditioners_.size() + channel) * padded(plan_.length)]);
}

bool Bank::is_lit(const float* row, float largest, Workspace& workspace) const {
  const WidthRule& narrowest = plan_.widths.front();
  if (narrowest.width == 1 && largest >= narrowest.threshold) return true;
  return kernels_.any_wide_window_lit({row, plan_.cells}, plan_.widths, workspace.sums.data());
}

void Bank::search(Slot& slot, std::uint32_t span, TrialBlock block, Searcher& searcher, Workspace& workspace) {
  const RowTransform& transform = trials_->transform();
  const std::uint32_t channels = conditioners_.size();
  const std::uint64_t first_serial = slot.serial - slot.number % plan_.integrate + span * plan_.integrate;
  // Where cells are single powers and are tested one by one, only a lit row is ever written out.
  const bool screens = terms() == 1 && !plan_.returns_rows() && plan_.widths.back().width == 1;

  for (std::uint32_t term = 0; term < terms(); ++term) {
    const std::uint32_t frame_in_span = term / channels;
    const float* frame = staged_frame(first_serial + frame_in_span, term % channels);
    for (std::uint32_t member = 0; member < block.count; ++member) {
      trials_->run(frame, frame_in_span, block, member, workspace);
      if (screens && !transform.may_reach(workspace.tile.data(), plan_.widths.front().threshold)) continue;
      float* row = &workspace.rows[terms() > 1 ? member * transform.row_cells() : 0];
      const float largest = transform.write_row(workspace.tile.data(), term == 0 ? RowUse::store : RowUse::add, row);
      if (term + 1 < terms()) continue;

      const std::uint32_t trial = block.first + member;
      if (plan_.returns_rows()) {
        std::copy_n(row, plan_.cells, &slot.rows[(std::size_t{span} * plan_.trial_count() + trial) * plan_.cells]);
      } else if (is_lit(row, largest, workspace)) {
        searcher.peaks_overflowed += searcher.finder.find({row, plan_.cells}, span, trial, searcher.peaks);
      }
    }
  }

  if (searcher.peaks.empty() && searcher.peaks_overflowed == 0) return;
  const std::lock_guard lock(slot.peaks_mutex);
  slot.peaks.insert(slot.peaks.end(), searcher.peaks.begin(), searcher.peaks.end());
  slot.peaks_overflowed += std::exchange(searcher.peaks_overflowed, 0);
  searcher.peaks.clear();
}

}  // namespace dechirp::simd
