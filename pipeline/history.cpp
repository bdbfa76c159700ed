#include "pipeline/history.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace dechirp {
namespace {

/// Bounds the bookkeeping when blocks are tiny.
constexpr std::size_t kMaxStretches = 1U << 18U;

}  // namespace

std::int64_t buffered_samples(const InputSettings& input) {
  return std::llround(std::min(input.buffer_s * input.sample_rate_hz, 0x1p32 / input.sample_bytes()));
}

History::History(std::int64_t capacity_samples, std::size_t sample_bytes)
    : capacity_(capacity_samples),
      sample_bytes_(sample_bytes),
      bytes_(std::make_unique_for_overwrite<std::byte[]>(capacity_samples * sample_bytes)) {}

std::int64_t History::room() const { return stretches_.size() < kMaxStretches ? capacity_ - held_ : 0; }

void History::append(Stretch stretch, const std::byte* samples, const std::shared_ptr<const void>& owner) {
  if (owner) {
    stretch.in_place = {owner, samples};
  } else {
    // While the pipeline keeps up, every block lands on the same few pages, which stay in the cache.
    if (copied_ == 0) start_ = 0;
    const std::int64_t end = (start_ + copied_) % capacity_;
    const std::size_t before_wrap = std::min(stretch.samples, capacity_ - end) * sample_bytes_;
    std::memcpy(&bytes_[end * sample_bytes_], samples, before_wrap);
    std::memcpy(bytes_.get(), samples + before_wrap, stretch.samples * sample_bytes_ - before_wrap);
    copied_ += stretch.samples;
  }
  held_ += stretch.samples;
  stretches_.push_back(std::move(stretch));
}

void History::take(std::int64_t count, std::byte* out) {
  Stretch& stretch = stretches_.front();
  if (stretch.in_place) {
    std::memcpy(out, stretch.in_place.get(), count * sample_bytes_);
    stretch.in_place = {stretch.in_place, stretch.in_place.get() + count * sample_bytes_};
  } else {
    const std::size_t before_wrap = std::min(count, capacity_ - start_) * sample_bytes_;
    std::memcpy(out, &bytes_[start_ * sample_bytes_], before_wrap);
    std::memcpy(out + before_wrap, bytes_.get(), count * sample_bytes_ - before_wrap);
    start_ = (start_ + count) % capacity_;
    copied_ -= count;
  }
  held_ -= count;
  stretch.index += count;
  stretch.samples -= count;
  stretch.time_ns.reset();
  if (stretch.samples == 0) stretches_.pop_front();
}

std::int64_t History::shed() {
  stretches_.clear();
  copied_ = 0;
  return std::exchange(held_, 0);
}

}  // namespace dechirp
