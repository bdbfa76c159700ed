#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/recordings/readers/stamp_follower.hpp"

namespace dechirp {

/// Follows the "kiwi" chunks of a KiwiSDR's WAV file. Each gives the GPS time of week of the data chunk after it:
///
///     u8 age of the GPS solution | u8 | u32 seconds | u32 nanoseconds
class KiwiClock {
 public:
  /// Only the time in the file's name, `named_ns`, tells the week.
  KiwiClock(const FileLayout& layout, std::optional<std::int64_t> named_ns);

  /// As StampFollower's.
  Segment place(std::int64_t next_index, std::string_view chunk);

 private:
  std::string name_;
  double rate_hz_;
  std::optional<std::int64_t> named_ns_;
  StampFollower stamps_;
  std::optional<std::int64_t> last_ns_;
  bool had_fix_ = false;
  /// Whether the stamps give UTC, or only gaps.
  bool dated_ = false;
};

}  // namespace dechirp
