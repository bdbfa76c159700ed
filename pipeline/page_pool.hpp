#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace dechirp {

/// Lends pages of memory. The one that came back last goes out first, while it is still in the cache. A page may be
/// given up on any thread, and after the pool's owner has gone.
class PagePool : public std::enable_shared_from_this<PagePool> {
 public:
  /// A page holds at least one sample.
  explicit PagePool(std::size_t sample_bytes) : page_bytes_(std::max(kUsualPageBytes, sample_bytes)) {}

  [[nodiscard]] std::size_t page_bytes() const { return page_bytes_; }

  std::shared_ptr<std::byte> lend() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) free_.push_back(std::make_unique_for_overwrite<std::byte[]>(page_bytes_));
    std::byte* const page = free_.back().release();
    free_.pop_back();
    return {page, [pool = shared_from_this()](std::byte* returned) { pool->take_back(returned); }};
  }

 private:
  static constexpr std::size_t kUsualPageBytes = 256 << 10;

  void take_back(std::byte* page) {
    const std::lock_guard lock(mutex_);
    free_.emplace_back(page);
  }

  std::size_t page_bytes_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<std::byte[]>> free_;
};

}  // namespace dechirp
