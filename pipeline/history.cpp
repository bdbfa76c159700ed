#include "pipeline/history.hpp"

#include <array>
#include <iterator>
#include <utility>

#include "kernels/simd/simd.hpp"
#include "pipeline/page_pool.hpp"
#include "pipeline/planning/history_size.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// Bound the bookkeeping when blocks are tiny. An hour of 1 ms blocks can be kept.
constexpr std::size_t kMaxWaitingStretches = 1U << 18U;
constexpr std::size_t kMaxKeptStretches = 1U << 22U;
/// The other cores are left to the sender, to ZeroMQ and to the driver.
constexpr std::uint32_t kCoresPerCopyHelper = 3;
constexpr std::uint32_t kMostCopyHelpers = 4;

/// A device searches spectra about as fast as they can be copied.
std::uint32_t copy_helpers(const InputSettings& input, std::uint32_t cores) {
  if (input.spectra) return std::min(cores / 2, 2 * kMostCopyHelpers);
  return std::min(cores / kCoresPerCopyHelper, kMostCopyHelpers);
}

std::deque<Stretch>::const_iterator first_ending_after(const std::deque<Stretch>& stretches, Place place) {
  return std::ranges::upper_bound(stretches, place, {}, [](const Stretch& stretch) {
    return Place{stretch.epoch.number, stretch.end()};
  });
}

bool continues(const Stretch& before, const Stretch& after) {
  return before.epoch.number == after.epoch.number && before.end() == after.index;
}

}  // namespace

History::History(const InputSettings& input, std::uint32_t streams_on_host)
    : sample_rate_hz_(input.sample_rate_hz),
      sample_bytes_(input.sample_bytes()),
      capacity_(buffered_samples(input)),
      pages_(std::make_shared<PagePool>(sample_bytes_)),
      page_used_(pages_->page_bytes()),
      copier_(copy_helpers(input, usable_cores() / streams_on_host)) {}

std::int64_t History::room() const {
  return waiting_.size() < kMaxWaitingStretches ? capacity_ + extension_ - waiting_samples_ : 0;
}

void History::append(Stretch stretch, const std::byte* samples, const std::shared_ptr<const void>& owner) {
  waiting_samples_ += stretch.samples;
  if (owner) {
    stretch.bytes = {owner, samples};
    waiting_.push_back(std::move(stretch));
    return;
  }
  for (const std::int64_t end = stretch.end(); stretch.index < end; stretch.index += stretch.samples) {
    if (page_used_ + sample_bytes_ > pages_->page_bytes()) {
      page_ = pages_->lend();
      page_used_ = 0;
    }
    stretch.samples = std::min<std::int64_t>(end - stretch.index, (pages_->page_bytes() - page_used_) / sample_bytes_);
    const std::size_t bytes = stretch.samples * sample_bytes_;
    copier_.add(page_.get() + page_used_, samples, bytes);
    waiting_.emplace_back(stretch).bytes = {page_, page_.get() + page_used_};
    page_used_ += bytes;
    samples += bytes;
  }
  copier_.finish();
}

const Stretch* History::next(Place from) const {
  const bool is_kept = !kept_.empty() && from < Place{kept_.back().epoch.number, kept_.back().end()};
  const Stretch* const stretch = is_kept ? &*first_ending_after(kept_, from) : waiting();
  return stretch != nullptr && stretch->epoch.number == from.epoch && from.index < stretch->end() ? stretch : nullptr;
}

void History::read(const Stretch& stretch, std::int64_t first, std::int64_t count, std::byte* out) {
  copier_.add(out, stretch.bytes.get() + (first - stretch.index) * sample_bytes_, count * sample_bytes_);
  if (&stretch != waiting()) return;
  waiting_samples_ -= count;
  kept_samples_ += count;
  if (waiting_samples_ == 0) extension_ = 0;
  if (count == stretch.samples) {
    kept_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  } else {
    kept_.push_back(part_of(stretch, first, first + count));
    waiting_.front() = part_of(stretch, first + count, stretch.end());
  }
}

std::vector<Stretch> History::shed(Place first, Place end) {
  std::vector<Stretch> runs;
  // Only the first and the last to lose samples can have left some behind.
  std::array<Stretch, 2> edges;
  for (const Stretch& stretch : std::exchange(waiting_, {})) {
    const auto index_of = [&](Place place) {
      const std::int64_t epoch = stretch.epoch.number;
      return std::clamp(place, {epoch, stretch.index}, {epoch, stretch.end()}).index;
    };
    const Stretch gone{stretch.epoch, index_of(first), index_of(std::max(first, end)) - index_of(first)};
    if (gone.index > stretch.index) waiting_.push_back(part_of(stretch, stretch.index, gone.index));
    if (gone.end() < stretch.end()) waiting_.push_back(part_of(stretch, gone.end(), stretch.end()));
    waiting_samples_ -= gone.samples;
    if (gone.samples > 0) edges.at(runs.empty() ? 0 : 1) = part_of(stretch, gone.index, gone.end());
    if (!runs.empty() && continues(runs.back(), gone)) {
      runs.back().samples += gone.samples;
    } else if (gone.samples > 0) {
      runs.push_back(gone);
    }
  }
  for (const Stretch& gone : edges) copy_remnants_of(gone);
  return runs;
}

void History::copy_remnants_of(const Stretch& gone) {
  const auto shares_memory = [&](const Stretch& stretch) {
    return !stretch.bytes.owner_before(gone.bytes) && !gone.bytes.owner_before(stretch.bytes);
  };
  std::vector<Stretch*> remnants;
  for (auto kept = kept_.rbegin(); kept != kept_.rend() && shares_memory(*kept); ++kept) remnants.push_back(&*kept);
  for (Stretch& stretch : waiting_) {
    if (shares_memory(stretch)) remnants.push_back(&stretch);
  }
  std::int64_t samples = 0;
  for (const Stretch* remnant : remnants) samples += remnant->samples;
  if (samples > gone.samples) return;
  for (Stretch* remnant : remnants) {
    const std::byte* const bytes = remnant->bytes.get();
    const auto copy = std::make_shared<std::vector<std::byte>>(bytes, bytes + remnant->samples * sample_bytes_);
    remnant->bytes = {copy, copy->data()};
  }
}

void History::trim(std::int64_t samples) {
  while (!kept_.empty() && (kept_samples_ - kept_.front().samples >= samples || kept_.size() > kMaxKeptStretches)) {
    kept_samples_ -= kept_.front().samples;
    kept_.pop_front();
  }
}

std::int64_t History::count_back(Place from, std::int64_t samples) const {
  std::int64_t index = from.index;
  auto stretch = first_ending_after(kept_, from);
  if (stretch != kept_.end() && Place{stretch->epoch.number, stretch->index} < from) ++stretch;
  while (samples > 0 && stretch != kept_.begin() && std::prev(stretch)->epoch.number == from.epoch) {
    --stretch;
    const std::int64_t end = std::min(stretch->end(), from.index);
    index = std::max(stretch->index, end - samples);
    samples -= end - index;
  }
  return index;
}

std::vector<HeldEpoch> History::held() const {
  std::vector<HeldEpoch> epochs;
  for (const auto* stretches : {&kept_, &waiting_}) {
    for (auto first = stretches->begin(); first != stretches->end();) {
      const auto end = first_ending_after(*stretches, {first->epoch.number, kMaxIndex});
      const Stretch& last = *std::prev(end);
      if (epochs.empty() || epochs.back().epoch != first->epoch.number) {
        epochs.push_back({first->epoch.number, first->epoch.center_frequency_hz, first->index});
      }
      HeldEpoch& epoch = epochs.back();
      epoch.end = last.end();
      if (!epoch.time_ns) epoch.time_ns = time_at(first->stamp ? *first : last, epoch.first);
      first = end;
    }
  }
  return epochs;
}

std::vector<Excerpt> History::recall(Place first, std::int64_t end) const {
  std::vector<Excerpt> excerpts;
  if (end <= first.index) return excerpts;
  for (const auto* stretches : {&kept_, &waiting_}) {
    for (auto stretch = first_ending_after(*stretches, first);
         stretch != stretches->end() && stretch->epoch.number == first.epoch && stretch->index < end; ++stretch) {
      Stretch part = part_of(*stretch, std::max(first.index, stretch->index), std::min(end, stretch->end()));
      excerpts.push_back({part.index, part.samples, time_at(part, part.index), std::move(part.bytes)});
    }
  }
  return excerpts;
}

Stretch History::part_of(const Stretch& stretch, std::int64_t first, std::int64_t end) const {
  const std::byte* const bytes = stretch.bytes.get() + (first - stretch.index) * sample_bytes_;
  return {stretch.epoch, first, end - first, stretch.stamp, stretch.received, {stretch.bytes, bytes}};
}

std::optional<std::int64_t> History::time_at(const Stretch& stretch, std::int64_t index) const {
  return stretch.stamp ? stretch.stamp->time_at(index, sample_rate_hz_) : std::nullopt;
}

}  // namespace dechirp
