#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "config/stream_facts.hpp"
#include "signal/block.hpp"

namespace dechirp {

/// All that is known of a recording, from its header and from the user.
struct SourceInfo {
  enum class Origin : std::uint8_t {
    /// Gives samples as fast as they are asked for.
    stored,
    /// May have a file behind it, or a radio.
    pipe,
    /// Keeps its own time.
    radio
  };

  SampleFormat format{};
  std::uint32_t channels = 1;
  std::optional<double> sample_rate_hz{};
  /// At the first sample.
  std::optional<double> center_frequency_hz{};
  std::optional<bool> lower_sideband{};
  /// About how many will be read.
  std::optional<std::int64_t> samples{};
  Origin origin = Origin::stored;
  std::optional<FrequencyChannels> spectra{};
  std::optional<Observation> observation{};
  /// UTC at the first sample.
  std::optional<std::int64_t> time_ns{};

  /// Of one sample of every channel.
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * channels * (spectra ? spectra->count : 1); }
  [[nodiscard]] std::int64_t samples_in(const Block& block) const {
    return static_cast<std::int64_t>(block.samples.size() / sample_bytes());
  }
  /// As `dechirp feed` sends it by default, in the upper sideband.
  [[nodiscard]] Stream stream() const {
    return {.format = format,
            .sample_rate_hz = sample_rate_hz.value_or(0),
            .channels = channels,
            .spectra = spectra,
            .observation = observation.value_or(Observation{})};
  }
  [[nodiscard]] StreamFacts facts() const {
    return {format, sample_rate_hz, center_frequency_hz, channels, spectra, observation, samples};
  }
};

/// Samples in a wire format, from a file, a radio or the simulator, read once from start to end in constant memory.
class Source {
 public:
  virtual ~Source() = default;
  [[nodiscard]] virtual const SourceInfo& info() const = 0;
  /// The next samples, at most `count` and none only at the end, with their index and whatever is known of their time
  /// and centre frequency. A block never spans a gap or a retune. The view lasts until the next call. Whatever is odd
  /// is logged, and what cannot be read past is thrown.
  virtual Block read(std::size_t count) = 0;
};

}  // namespace dechirp
