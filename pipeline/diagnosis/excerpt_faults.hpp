#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/host/fft.hpp"
#include "signal/status.hpp"
#include "signal/stream.hpp"

namespace dechirp {

inline constexpr std::string_view kConstantSamples = "constant_samples";
inline constexpr std::string_view kClipping = "clipping";

/// Says what is wrong with a few consecutive samples.
class ExcerptFaults {
 public:
  /// It needs the first to say anything, and the second to say all.
  static constexpr std::size_t kLeastSamples = 128;
  static constexpr std::size_t kFullSamples = 512;

  explicit ExcerptFaults(const Stream& stream);

  /// The one fault that best explains any others.
  [[nodiscard]] std::optional<Diagnosis> find(std::span<const std::byte> bytes) const;
  /// Whether every sample is the same.
  [[nodiscard]] bool is_constant(std::span<const std::byte> bytes) const;

 private:
  [[nodiscard]] std::optional<Diagnosis> wrong_format(std::span<const std::byte> bytes) const;
  [[nodiscard]] std::optional<Diagnosis> dead_part(std::span<const Iq> samples) const;
  [[nodiscard]] std::optional<Diagnosis> clipping(std::span<const Iq> samples, std::size_t at_rails) const;
  [[nodiscard]] std::optional<Diagnosis> stereo_audio(std::span<const Iq> samples) const;

  Stream stream_;
  /// Only for a stream that could be audio.
  std::optional<Fft<float>> transform_;
};

}  // namespace dechirp
