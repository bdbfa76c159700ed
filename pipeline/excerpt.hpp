#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace dechirp {

/// How much of an epoch the history holds: the samples [first, end), less any gaps and drops.
struct HeldEpoch {
  std::int64_t epoch = 0;
  double center_frequency_hz = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
  /// UTC of the sample at `first`, if the sender has stated any time in this epoch.
  std::optional<std::int64_t> time_ns{};
  /// More of it may arrive.
  bool open = false;
};

/// Consecutive samples in the wire format. They stay alive and unchanged while it is held, on any thread.
struct Excerpt {
  std::int64_t index = 0;
  std::int64_t samples = 0;
  /// UTC of the sample at `index`, if the sender has stated any time in this epoch up to there.
  std::optional<std::int64_t> time_ns{};
  std::shared_ptr<const std::byte> bytes{};
};

}  // namespace dechirp
