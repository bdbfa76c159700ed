#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "signal/stamp.hpp"

namespace dechirp {

/// Which of an epoch's recent samples went to the back end, and when they were taken.
class Timeline {
 public:
  explicit Timeline(double sample_rate_hz) : sample_rate_hz_(sample_rate_hz) {}

  [[nodiscard]] double sample_rate_hz() const { return sample_rate_hz_; }

  /// In rising order of index.
  void add(std::int64_t index, std::int64_t samples, const std::optional<Stamp>& stamp);
  /// Nothing before `index` will be asked about again.
  void forget_before(std::int64_t index);

  /// The epoch's first sample, and the end of its last so far.
  [[nodiscard]] std::int64_t first() const { return first_.value_or(0); }
  [[nodiscard]] std::int64_t end() const { return end_; }
  /// How many of the samples [first, end) are present.
  [[nodiscard]] std::int64_t count(std::int64_t first, std::int64_t end) const;
  /// Counted from the last time stated at or before `index`, or failing that from the first.
  [[nodiscard]] std::optional<std::int64_t> time_ns(std::int64_t index) const;

 private:
  struct Run {
    std::int64_t first = 0;
    std::int64_t end = 0;
  };

  double sample_rate_hz_;
  std::optional<std::int64_t> first_;
  std::int64_t end_ = 0;
  std::deque<Run> runs_;
  std::deque<Stamp> stamps_;
};

}  // namespace dechirp
