#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/copier.hpp"
#include "pipeline/excerpt.hpp"
#include "pipeline/timeline.hpp"

namespace dechirp {

class PagePool;

/// An unbroken count of samples at one centre frequency.
struct Epoch {
  std::int64_t number = 0;
  double center_frequency_hz = 0;
};

/// A sample's place in the whole stream.
struct Place {
  std::int64_t epoch = 0;
  std::int64_t index = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the comparison with 0 that this implies for a pointer.
  auto operator<=>(const Place&) const = default;
};

/// Consecutive samples in the wire format.
struct Stretch {
  Epoch epoch{};
  std::int64_t index = 0;
  std::int64_t samples = 0;
  /// The latest of its epoch so far.
  std::optional<Stamp> stamp{};
  std::chrono::steady_clock::time_point received{};
  std::shared_ptr<const std::byte> bytes{};

  [[nodiscard]] std::int64_t end() const { return index + samples; }
};

/// The latest samples, in order:
///
///   forgotten | kept: gone to the back end, and held for redoing and for dumps | waiting: absorbs bursts | to come
class History {
 public:
  /// It copies with its share of the cores that `streams_on_host` streams have.
  explicit History(const InputSettings& input, std::uint32_t streams_on_host = 1);

  /// How many samples may wait.
  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  void reserve(std::int64_t samples) { capacity_ = std::max(capacity_, samples); }
  /// Lets this many more wait until the backlog is next empty.
  void extend(std::int64_t samples) { extension_ = std::max(extension_, samples); }
  /// How many more may wait. Negative after a block that was longer than that.
  [[nodiscard]] std::int64_t room() const;
  /// The oldest that waits, or null.
  [[nodiscard]] const Stretch* waiting() const { return waiting_.empty() ? nullptr : &waiting_.front(); }

  /// Copies the samples, unless they have an owner to hold them in place.
  void append(Stretch stretch, const std::byte* samples, const std::shared_ptr<const void>& owner);
  /// The epoch's first stretch that ends after `from`, among those kept and the oldest that waits; or null.
  [[nodiscard]] const Stretch* next(Place from) const;
  /// Copies samples of a stretch that `next` gave, by the end of `finish_reads`. Those that waited are now kept.
  void read(const Stretch& stretch, std::int64_t first, std::int64_t count, std::byte* out);
  /// Must come before any call but `next` and `read`.
  void finish_reads() { copier_.finish(); }
  /// Forgets the samples that wait in [first, end), and returns their unbroken runs.
  std::vector<Stretch> shed(Place first, Place end);
  /// Forgets what it can while keeping `samples`.
  void trim(std::int64_t samples);

  /// The index that lies `samples` kept samples before `from`, or the first of the epoch that is kept.
  [[nodiscard]] std::int64_t count_back(Place from, std::int64_t samples) const;
  [[nodiscard]] std::vector<HeldEpoch> held() const;
  [[nodiscard]] std::vector<Excerpt> recall(Place first, std::int64_t end) const;

 private:
  /// The little that is left of a long message must not keep all of it alive.
  void copy_remnants_of(const Stretch& gone);
  [[nodiscard]] Stretch part_of(const Stretch& stretch, std::int64_t first, std::int64_t end) const;
  [[nodiscard]] std::optional<std::int64_t> time_at(const Stretch& stretch, std::int64_t index) const;

  double sample_rate_hz_;
  std::size_t sample_bytes_;
  std::int64_t capacity_;
  std::int64_t extension_ = 0;
  std::deque<Stretch> kept_;
  std::deque<Stretch> waiting_;
  std::int64_t kept_samples_ = 0;
  std::int64_t waiting_samples_ = 0;

  /// Copies fill one page after another.
  std::shared_ptr<PagePool> pages_;
  std::shared_ptr<std::byte> page_;
  std::size_t page_used_;
  Copier copier_;
};

}  // namespace dechirp
