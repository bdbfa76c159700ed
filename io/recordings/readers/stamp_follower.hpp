#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/recordings/readers/container.hpp"

namespace dechirp {

/// Finds the gaps of a file that stamps its stretches of samples with times, and not with indices.
class StampFollower {
 public:
  struct Precision {
    /// Stamps are cut to a multiple of this.
    double unit_s = 0;
    /// A stamp that is no later than this, beside the clock's error, does not show a gap.
    double jitter_s = 0;
  };

  StampFollower(const FileLayout& layout, const StreamClaims& claims, Precision precision);

  /// The segment for samples that would start at `next_index` if nothing were missing. A late stamp moves it on, and
  /// one from before the last moves it back. Throws InputError.
  Segment place(std::int64_t next_index, std::optional<std::int64_t> time_ns);
  /// The segment for samples whose index is beyond doubt.
  Segment note(std::int64_t index, std::optional<std::int64_t> time_ns);

 private:
  std::string name_;
  std::optional<double> rate_hz_;
  Precision precision_;
  /// The last stamp that was heeded.
  Segment last_;
  bool warned_ = false;
};

}  // namespace dechirp
