#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "config/stream_facts.hpp"

namespace dechirp {

/// All that is known of a recording, from its header and from the user.
struct RecordingInfo {
  SampleFormat format{};
  std::uint32_t channels = 1;
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_frequency_hz{};
  /// UTC of the first sample.
  std::optional<std::int64_t> start_time_ns{};

  /// Of one sample of every channel.
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * channels; }
  [[nodiscard]] StreamFacts facts() const { return {format, sample_rate_hz, center_frequency_hz, channels}; }
};

/// Samples in a wire format, read once from start to end in constant memory.
class Recording {
 public:
  virtual ~Recording() = default;
  [[nodiscard]] virtual const RecordingInfo& info() const = 0;
  /// The next `count` samples as [sample][channel]: fewer only at the end, and then none. The view lasts until the
  /// next call. Whatever is odd about the end is logged.
  virtual std::span<const std::byte> read(std::size_t count) = 0;
};

/// Opens a file, or standard input for "-": WAV if it starts as one, else bare samples. Throws InputError if it is
/// unreadable or empty, or if its layout is unknown or contradicts `claims.forced`.
std::unique_ptr<Recording> open_recording(const std::string& path, const StreamClaims& claims);

}  // namespace dechirp
