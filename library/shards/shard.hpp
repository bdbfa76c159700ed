#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dechirp/config.hpp"
#include "io/recordings/readers/container.hpp"

namespace dechirp {

inline constexpr std::uint32_t kMaxShards = 100'000;

/// One of `count` shares of a search, from 0.
struct Shard {
  enum class By : std::uint8_t { automatic, time, trial };

  std::uint32_t index = 0;
  std::uint32_t count = 1;
  By by = By::automatic;
};

/// From "K/N", and "auto", "time" or "trial". Throws InputError.
Shard parse_shard(std::string_view share, std::string_view by);

/// All that one process needs to search a shard, and another to merge it.
struct ShardOrder {
  ConfigOptions config{};
  std::string recording{};
  /// Its claims are those of `config`.
  ReadOptions read{};
  Shard shard{};
  /// Whether the user wants signals in place of detections.
  bool signals = false;
  /// The KEY=VALUE arguments that `read.packets` was read from, if any.
  std::vector<std::string> packets{};
};

}  // namespace dechirp
