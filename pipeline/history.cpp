#include "pipeline/history.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace dechirp {
namespace {

/// Bounds the bookkeeping when blocks are tiny.
constexpr std::size_t kMaxStretches = 1U << 18U;

}  // namespace

History::History(std::int64_t capacity_samples, std::size_t sample_bytes)
    : capacity_(capacity_samples),
      sample_bytes_(sample_bytes),
      bytes_(std::make_unique_for_overwrite<std::byte[]>(capacity_samples * sample_bytes)) {}

std::int64_t History::room() const { return stretches_.size() < kMaxStretches ? capacity_ - held_ : 0; }

void History::append(Stretch stretch, const std::byte* samples) {
  // While the pipeline keeps up, every block lands on the same few pages, which stay in the cache.
  if (held_ == 0) start_ = 0;
  const std::int64_t end = (start_ + held_) % capacity_;
  const std::size_t before_wrap = std::min(stretch.samples, capacity_ - end) * sample_bytes_;
  std::memcpy(&bytes_[end * sample_bytes_], samples, before_wrap);
  std::memcpy(bytes_.get(), samples + before_wrap, stretch.samples * sample_bytes_ - before_wrap);
  held_ += stretch.samples;
  stretches_.push_back(std::move(stretch));
}

void History::lend(Stretch stretch, const std::byte* samples, const std::function<void()>& use) {
  stretches_.push_back(std::move(stretch));
  lent_ = samples;
  const auto keep_the_rest = [this] {
    const std::byte* rest = std::exchange(lent_, nullptr);
    if (stretches_.empty()) return;
    Stretch left = std::move(stretches_.front());
    stretches_.pop_front();
    append(std::move(left), rest);
  };
  try {
    use();
  } catch (...) {
    keep_the_rest();
    throw;
  }
  keep_the_rest();
}

void History::take(std::int64_t count, std::byte* out) {
  if (lent_ != nullptr) {
    std::memcpy(out, lent_, count * sample_bytes_);
    lent_ += count * sample_bytes_;
  } else {
    const std::size_t before_wrap = std::min(count, capacity_ - start_) * sample_bytes_;
    std::memcpy(out, &bytes_[start_ * sample_bytes_], before_wrap);
    std::memcpy(out + before_wrap, bytes_.get(), count * sample_bytes_ - before_wrap);
    start_ = (start_ + count) % capacity_;
    held_ -= count;
  }
  Stretch& stretch = stretches_.front();
  stretch.index += count;
  stretch.samples -= count;
  stretch.time_ns.reset();
  if (stretch.samples == 0) stretches_.pop_front();
}

std::int64_t History::shed() {
  stretches_.clear();
  return std::exchange(held_, 0);
}

}  // namespace dechirp
