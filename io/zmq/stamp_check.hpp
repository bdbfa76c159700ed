#pragma once

#include <cstdint>

namespace dechirp {

/// Tells whether a timestamp is late because samples were lost, or because its clock jitters and strays. A radio's own
/// clock counts samples, so it is late by whole samples or not at all. A host's clock soon shows that it is not that.
class StampCheck {
 public:
  /// How many samples are missing before a stamp that is `late_s` later than the one `elapsed_s` before it predicts.
  std::int64_t lost_samples(double late_s, double elapsed_s, double rate_hz);

 private:
  /// Of the difference between two stamps, until they have shown their own.
  static constexpr double kAssumedJitterS = 30e-6;

  double variance_s2_ = kAssumedJitterS * kAssumedJitterS;
  bool counts_samples_ = true;
  int exact_stamps_ = 0;
};

}  // namespace dechirp
