#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "signal/simulator.hpp"

namespace dechirp {

/// Suits every format.
inline constexpr double kWireNoiseRms = 24;
/// So do this mean and this deviation of a detected power, before an unsigned format adds its zero.
inline constexpr float kWirePower = 56;
inline constexpr float kWirePowerRms = 12;

/// Samples [0, samples) of a scene in the wire format, scaled so that its noise has that level. Spectra hold its noise
/// alone.
std::vector<std::byte> render_wire(const InputSettings& input, const Scene& scene, std::int64_t samples);

/// An endless stream that costs nothing to make: a rendered stretch of a scene, over and over.
class NoiseLoop {
 public:
  NoiseLoop(const InputSettings& input, const Scene& scene, std::int64_t period, std::int64_t longest_block);
  /// Of samples that are in the wire format already.
  NoiseLoop(const InputSettings& input, std::vector<std::byte> period, std::int64_t longest_block);

  /// The samples [index, index + samples).
  [[nodiscard]] std::span<const std::byte> block(std::int64_t index, std::int64_t samples) const {
    return std::span(bytes_).subspan(index % period_ * sample_bytes_, samples * sample_bytes_);
  }

 private:
  std::int64_t period_;
  std::size_t sample_bytes_;
  /// One period, and the start of the next.
  std::vector<std::byte> bytes_;
};

}  // namespace dechirp
