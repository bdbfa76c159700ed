#include "kernels/opencl/bank.hpp"

#include "kernels/opencl/validation.hpp"

namespace dechirp::opencl {
namespace {

std::uint32_t shifts_of(const BankPlan& plan) {
  const auto* matched = std::get_if<MatchedFilters>(&plan.trials);
  return matched == nullptr ? 1 : matched->dopplers.size();
}

/// A screened bank seldom computes all the rows that it has room for, so more launches cost it less than memory would.
std::size_t batch_bytes(const Device& device, const BankPlan& plan) {
  constexpr std::size_t kScreenedBatchBytes = 128 << 20;
  return plan.screen ? std::min(device.batch_bytes(), kScreenedBatchBytes) : device.batch_bytes();
}

/// Takes the peaks of the spans [first, first + count) from the front of `rest`, and counts their spans from 0.
std::span<const Peak> take_front(std::span<Peak>& rest, std::uint32_t first, std::uint32_t count) {
  const std::span<Peak> own(rest.begin(), std::ranges::lower_bound(rest, first + count, {}, &Peak::span));
  for (Peak& peak : own) peak.span -= first;
  rest = rest.subspan(own.size());
  return own;
}

}  // namespace

Bank::Bank(Device& device, const BankPlan& plan, std::uint32_t channels, const Ring& source, SummaryLayout& layout)
    : plan_(plan),
      channels_(channels),
      task_(task_of(plan, channels)),
      shifts_(shifts_of(plan)),
      factors_(plan.trial_count() / shifts_),
      variant_maker_(device, plan.length,
                     std::min(std::size_t{plan.max_spans()} * plan.span_rows() * task_.terms,
                              batch_bytes(device, plan) / (plan.length * sizeof(Iq))),
                     task_.terms),
      variant_(variant_maker_.make(task_)),
      transform_(plan.conditioning || task_.factor != Factor::quadratic ? variant_maker_.make({.cells = plan.length})
                                                                        : nullptr),
      tables_(upload_trials(device, plan, variant_->traits().even_first)),
      frame_maker_(device, plan, channels,
                   {source, transform_.get(), tables_.window(), tables_.carrier(), variant_->traits().even_first},
                   layout),
      store_(device, plan, channels, source.streams),
      shift_frames_(device.kernel("shift_frames")) {
  const std::size_t source_points = std::size_t{task_.terms} * plan.length;
  const std::size_t most_rows = std::min(batch_bytes(device, plan) / (plan.cells * sizeof(float)),
                                         variant_->traits().max_transforms / task_.terms);
  std::size_t most_sources = std::min(most_rows / factors_, kMaxGridRows);
  if (task_.factor == Factor::responses) {
    most_sources = std::min(most_sources, device.batch_bytes() / (source_points * sizeof(Iq)));
  }
  batch_factors_ = even_piece(factors_, most_rows);
  batch_sources_ = even_piece(std::size_t{plan.max_spans()} * shifts_, most_sources);
  if (plan.screen) {
    batch_sources_ = 1;
    batch_factors_ = even_piece(std::size_t{plan.max_spans()} * plan.span_rows(), most_rows);
  }
  if (task_.factor == Factor::responses) {
    shifted_ = device.allocate<Iq>(batch_sources_ * source_points);
    shifted_spectra_ = device.allocate<Iq>(batch_sources_ * source_points);
  }
  if (plan.returns_rows()) {
    no_thresholds_ = device.filled(kMaxWidthLevels, std::numeric_limits<float>::quiet_NaN());
  } else {
    peak_search_.emplace(device, plan, task_, std::size_t{batch_sources_} * batch_factors_,
                         variant_->traits().tests_boxcars, layout);
    if (plan.screen)
      screener_.emplace(device, plan, task_, tables_, variant_->traits().even_first, store_.frames(),
                        peak_search_->rows(), layout);
  }
  const std::size_t most_values = value_count({plan.max_frames, plan.max_spans()}, plan.trial_count());
  if (most_values == 0) return;
  for (Slot& slot : slots_) {
    slot.values = device.allocate<float>(most_values);
    slot.host_values = device.pinned(most_values * sizeof(float));
  }
}

bool Bank::has_room_for(std::span<const BankPart> parts) const {
  Extent whole;
  for (const BankPart& part : parts) {
    if (part.job->rehearsal) return parts.size() == 1;
    whole.frames += part.job->frames;
    whole.spans += store_.spans_of(part);
  }
  return whole.frames <= plan_.max_frames && whole.spans <= plan_.max_spans();
}

void Bank::enqueue(std::span<const BankPart> parts, const Packed& packed, std::size_t slot, const cl::Buffer& summary) {
  const std::shared_ptr<const Rehearsal>& rehearsal = parts.front().job->rehearsal;
  Slot& busy = slots_[slot];
  busy.whole = {};
  busy.parts.clear();
  busy.span_rows = rehearsal ? rehearsal->trial_count() : plan_.trial_count();
  parts_with_frames_.clear();
  for (const BankPart& part : parts) {
    if (part.job->restart) {
      store_.restart(part.stream, rehearsal ? rehearsal->absent_frames : 0);
      frame_maker_.forget_noise(part.stream);
    }
    busy.parts.push_back({part.job->frames, store_.spans_of(part)});
    busy.whole.frames += busy.parts.back().frames;
    busy.whole.spans += busy.parts.back().spans;
    if (part.job->frames > 0) parts_with_frames_.push_back(part);
  }
  if (parts_with_frames_.empty()) return;

  const std::uint32_t spans = busy.whole.spans;
  frame_maker_.enqueue(parts_with_frames_, slot, packed, store_.frames(), store_.first_new(), summary,
                       plan_.returns_profiles() ? busy.values() : nullptr);
  store_.gather_spans(parts_with_frames_, slot);
  if (peak_search_) peak_search_->rehearse(rehearsal);
  if (screener_ && rehearsal) {
    screener_->list(spans, rehearsal->trials);
    confirm(spans * rehearsal->trial_count(), slot, summary);
  } else if (screener_) {
    screener_->enqueue(spans, summary);
    confirm(spans * plan_.span_rows(), slot, summary);
  } else if (rehearsal) {
    rehearse(*rehearsal, slot, summary);
  } else {
    search(spans * shifts_, factors_, slot, summary);
  }
  store_.hold_rest(parts_with_frames_);
}

void Bank::warm_up(const cl::Buffer& summary) {
  const BankJob job{.frames = 1};
  frame_maker_.enqueue(std::array{BankPart{0, &job}}, 0, {}, store_.frames(), 0, summary, nullptr);
  frame_maker_.forget_noise(0);
  if (!screener_) return search(1, 1, 0, summary);
  screener_->list(1, std::array{TrialBlock{0, 1}});
  confirm(1, 0, summary);
}

void Bank::confirm(std::uint32_t most_rows, std::size_t slot, const cl::Buffer& summary) {
  for (Batch batch; batch.first_listed < most_rows; batch.first_listed += batch.factors) {
    batch.factors = std::min(batch_factors_, most_rows - batch.first_listed);
    launch(batch, 0, slot, summary);
  }
}

void Bank::search(std::uint32_t sources, std::uint32_t factors, std::size_t slot, const cl::Buffer& summary) {
  for (Batch batch; batch.first_source < sources; batch.first_source += batch.sources) {
    batch.sources = std::min(batch_sources_, sources - batch.first_source);
    if (task_.factor == Factor::responses) shift_and_transform(batch.first_source, batch.sources);
    for (batch.first_factor = 0; batch.first_factor < factors; batch.first_factor += batch.factors) {
      batch.factors = std::min(batch_factors_, factors - batch.first_factor);
      launch(batch, std::size_t{batch.first_source} * factors_ + batch.first_factor, slot, summary);
    }
  }
}

void Bank::rehearse(const Rehearsal& rehearsal, std::size_t slot, const cl::Buffer& summary) {
  std::size_t rows = 0;
  for (std::uint32_t span = 0; span < slots_[slot].whole.spans; ++span) {
    for (const TrialBlock& block : rehearsal.trials) {
      const std::uint32_t end = block.first + block.count;
      for (std::uint32_t trial = block.first; trial < end;) {
        Batch batch{.first_source = span * shifts_ + trial / factors_, .first_factor = trial % factors_};
        batch.factors = std::min({batch_factors_, factors_ - batch.first_factor, end - trial});
        if (task_.factor == Factor::responses) shift_and_transform(batch.first_source, 1);
        launch(batch, rows, slot, summary);
        trial += batch.factors;
        rows += batch.factors;
      }
    }
  }
}

void Bank::launch(Batch batch, std::size_t first_result, std::size_t slot, const cl::Buffer& summary) {
  const bool shifted = task_.factor == Factor::responses;
  const Operands operands{.frames = shifted ? shifted_spectra_() : store_.frames()(),
                          .table = tables_.table(),
                          .window = tables_.window(),
                          .thresholds = no_thresholds_(),
                          .results = slots_[slot].values(),
                          .wanted = screener_ ? screener_->wanted()() : nullptr};
  const std::size_t first_row = std::size_t{batch.first_source} * factors_ + batch.first_factor;
  if (shifted) batch.first_source = 0;
  batch.channels = channels_;
  batch.integrate = plan_.integrate;
  batch.hop = plan_.hop;
  if (peak_search_) return peak_search_->enqueue(*variant_, batch, operands, first_row, slot, summary);
  batch.first_row = first_result;
  batch.keep_rows = 1;
  variant_->enqueue(batch, operands);
}

void Bank::shift_and_transform(std::uint32_t first_source, std::uint32_t sources) {
  const std::size_t frames = std::size_t{sources} * task_.terms;
  shift_frames_({frames * divide_up(plan_.length, kGroupSize)}, store_.frames(), plan_.length, task_.terms, channels_,
                tables_.dopplers, tables_.slides, shifts_, first_source, shifted_);
  transform_->transform(shifted_, frames, shifted_spectra_, 0);
}

void Bank::read_values(std::size_t slot, const cl::CommandQueue& queue) {
  const Slot& busy = slots_[slot];
  const std::size_t bytes = value_count(busy.whole, busy.span_rows) * sizeof(float);
  if (bytes > 0) queue.enqueueReadBuffer(busy.values, CL_FALSE, 0, bytes, busy.host_values.get());
}

std::span<const BankResults> Bank::take(std::size_t slot, const std::byte* summary) {
  const Slot& done = slots_[slot];
  const auto values = plan_.returns_rows() ? &BankResults::rows : &BankResults::profiles;
  BankResults whole{.frames = frame_maker_.reports(summary, done.whole.frames)};
  whole.*values = {reinterpret_cast<const float*>(done.host_values.get()), value_count(done.whole, done.span_rows)};
  if (peak_search_) whole.peaks = peak_search_->take(slot, summary);
  validate(plan_, done.whole.spans, whole);

  const bool is_shared = done.parts.size() > 1;
  if (is_shared) {
    sorted_peaks_.assign(whole.peaks.begin(), whole.peaks.end());
    std::ranges::sort(sorted_peaks_, {}, &Peak::span);
  }
  std::span<Peak> rest = sorted_peaks_;
  results_.clear();
  for (Extent before; const Extent& part : done.parts) {
    BankResults& own = results_.emplace_back();
    own.frames = whole.frames.subspan(std::size_t{before.frames} * channels_, std::size_t{part.frames} * channels_);
    own.*values = (whole.*values).subspan(value_count(before, done.span_rows), value_count(part, done.span_rows));
    own.peaks = is_shared ? take_front(rest, before.spans, part.spans) : whole.peaks;
    if (peak_search_) own.peaks_overflowed = peak_search_->overflowed().take(slot, summary, before.spans, part.spans);
    if (screener_) own.confirmations_skipped = screener_->skipped().take(slot, summary, before.spans, part.spans);
    before = {before.frames + part.frames, before.spans + part.spans};
  }
  return results_;
}

}  // namespace dechirp::opencl
