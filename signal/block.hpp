#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace dechirp {

/// Stream positions stay under this, so that they are exact as JSON numbers and sums of them cannot overflow.
inline constexpr std::int64_t kMaxIndex = std::int64_t{1} << 53;

/// A stretch of the input stream, with what its sender said of it.
struct Block {
  /// A whole number of samples in the wire format, [sample][channel], at any address. May be empty.
  std::span<const std::byte> samples{};
  /// Position of the first sample, 0 to kMaxIndex. Without it the block follows the previous one.
  std::optional<std::int64_t> index{};
  /// UTC of the first sample.
  std::optional<std::int64_t> time_ns{};
  std::optional<double> center_frequency_hz{};
  /// For the receiver to check.
  std::optional<bool> lower_sideband{};
  /// Closes the epoch after these samples.
  bool end = false;
  /// Starts an epoch: its index has nothing to do with the one before, so there is no gap between them.
  bool restarts = false;
  /// It came in one message with the block before it.
  bool same_message = false;
  /// Keeps the samples alive and unchanged, so that whoever holds it need not copy them.
  std::shared_ptr<const void> owner{};
};

}  // namespace dechirp
