#pragma once

#include <cstdint>
#include <optional>

#include "io/recordings/readers/keywords.hpp"

namespace dechirp {

/// What must be the same in every block of a GUPPI recording.
struct GuppiShape {
  std::uint64_t block_bytes = 0;
  /// Of all antennas.
  std::uint32_t channels = 0;
  std::uint32_t polarizations = 0;
  /// Of I or Q.
  std::uint32_t bits = 0;
  bool is_complex = true;
  /// In samples.
  std::int64_t overlap = 0;
  /// [time][channel][polarisation] in place of [channel][time][polarisation].
  bool time_major = false;
  std::optional<double> bandwidth_hz{};
  std::optional<double> interval_s{};

  /// Of one channel.
  [[nodiscard]] std::uint64_t sample_bits() const { return (is_complex ? 2ULL : 1ULL) * polarizations * bits; }
  [[nodiscard]] std::uint64_t bytes_of(std::uint64_t samples) const { return samples * sample_bits() / 8; }
  [[nodiscard]] std::int64_t block_samples() const { return 8 * block_bytes / (channels * sample_bits()); }
  /// From one block's first sample to the next one's.
  [[nodiscard]] std::int64_t step_samples() const { return block_samples() - overlap; }
  bool operator==(const GuppiShape&) const = default;
};

struct GuppiHeader {
  Keywords cards;
  GuppiShape shape{};
  /// Whether the header is padded to a multiple of kGuppiAlignment, as the samples then may be.
  bool direct_io = false;
};

inline constexpr std::uint64_t kGuppiAlignment = 512;

/// Leaves `stream` at the block's samples. Gives nothing if it ends inside the header, and throws InputError for a
/// header that makes no sense.
std::optional<GuppiHeader> take_guppi_header(ByteStream& stream);
/// From the end of a block's samples to the next header.
void skip_guppi_padding(ByteStream& stream, const GuppiHeader& header);

}  // namespace dechirp
