#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "signal/iq.hpp"

namespace dechirp {

/// The type of one component of a sample. All are little-endian.
enum class Component : std::uint8_t { f32, i16, i8, u8 };

/// How samples are laid out on the wire and in files: I then Q, or one real value.
struct SampleFormat {
  Component component = Component::f32;
  bool is_complex = true;

  /// Of one sample of one polarisation or input.
  [[nodiscard]] std::size_t bytes() const;
  /// SigMF's name, such as "ci16_le".
  [[nodiscard]] std::string name() const;
  bool operator==(const SampleFormat&) const = default;
};

/// Takes SigMF's names, with or without "_le".
std::optional<SampleFormat> parse_sample_format(std::string_view name);
/// Every name, separated by commas, for error messages.
std::string sample_format_names();

/// The value that stands for zero in unsigned 8-bit samples.
inline constexpr float kU8Zero = 127.5F;

/// Integers keep their scale. `bytes` may start at any address. Returns how many samples have a component at either
/// end of an integer type's range.
std::size_t unpack(SampleFormat format, std::span<const std::byte> bytes, std::span<Iq> samples);
/// Rounds and saturates. A real format takes the real part.
void pack(SampleFormat format, std::span<const Iq> samples, std::span<std::byte> bytes);
/// Negates the values `first`, `first + step` and so on, where I and Q count as two. Integers saturate.
void negate(Component component, std::span<std::byte> bytes, std::size_t first, std::size_t step);

}  // namespace dechirp
