#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// An unbroken count of samples at one centre frequency.
struct Epoch {
  std::int64_t number = 0;
  double center_frequency_hz = 0;
  std::shared_ptr<const std::vector<SearchPlan>> searches;
};

/// What is left of one block.
struct Stretch {
  std::shared_ptr<const Epoch> epoch{};
  std::int64_t index = 0;
  std::int64_t samples = 0;
  /// Of the sample at `index`.
  std::optional<std::int64_t> time_ns{};
  std::chrono::steady_clock::time_point received{};
  /// Its first sample, if it stays where it arrived; null if it is in the history's ring.
  std::shared_ptr<const std::byte> in_place{};
};

/// How many samples `buffer_s` asks for, within a limit of 4 GiB. A history also holds at least two slots.
std::int64_t buffered_samples(const InputSettings& input);

/// The samples that have arrived and not yet gone to a slot, in the wire format. It absorbs bursts.
class History {
 public:
  History(std::int64_t capacity_samples, std::size_t sample_bytes);

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  /// How many samples `append` can take.
  [[nodiscard]] std::int64_t room() const;
  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  [[nodiscard]] const Stretch& oldest() const { return stretches_.front(); }

  /// Copies the samples, unless they have an owner to hold them in place.
  void append(Stretch stretch, const std::byte* samples, const std::shared_ptr<const void>& owner = {});
  /// Moves the first `count` samples of the oldest stretch out. What is left of that stretch has no time.
  void take(std::int64_t count, std::byte* out);
  /// Forgets everything, and returns how many samples that was.
  std::int64_t shed();

 private:
  std::int64_t capacity_;
  std::size_t sample_bytes_;
  std::unique_ptr<std::byte[]> bytes_;
  std::deque<Stretch> stretches_;
  std::int64_t start_ = 0;
  std::int64_t held_ = 0;
  /// Of those held, how many are in the ring, from `start_` on.
  std::int64_t copied_ = 0;
};

}  // namespace dechirp
