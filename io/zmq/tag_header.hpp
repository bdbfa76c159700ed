#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "io/zmq/bytes.hpp"

// What GNU Radio's ZeroMQ sinks put before the items when pass_tags is on:
//
//   f0 5f | 01 | u64 first item | u64 tags | tags x (u64 item | key | value | source) | items
//
// The u64s are little-endian. Key, value and source are PMTs: a type byte, then big-endian content.
namespace dechirp {

inline constexpr std::string_view kTagHeaderStart = "\xf0\x5f\x01";
inline constexpr std::size_t kMaxTags = 1 << 16;
inline constexpr std::size_t kMaxTagHeaderBytes = 16 << 20;
inline constexpr int kMaxTagDepth = 32;

struct StreamTag {
  /// rx_rate, rx_freq and rx_time.
  enum class Kind { rate, frequency, time };

  std::uint64_t item = 0;
  Kind kind = Kind::rate;
  /// Finite.
  double hz = 0;
  /// Not negative.
  std::int64_t time_ns = 0;
};

struct TaggedItems {
  std::uint64_t first_item = 0;
  /// Only those of the kinds above, in order of item and then of kind.
  std::vector<StreamTag> tags{};
  /// In one or more runs.
  std::vector<Bytes> items{};
};

/// The items view `part`. Throws InputError if it is malformed or past a limit.
TaggedItems parse_tag_header(Bytes part);

}  // namespace dechirp
