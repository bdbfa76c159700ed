#include "io/recordings/readers/stored_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace dechirp {
namespace {

/// Passes each value's bits through `to_wire`.
template <std::size_t Bytes, class ToWire>
void convert_each(std::span<const std::byte> stored, bool big_endian, std::byte* wire, ToWire to_wire) {
  for (std::size_t at = 0; at < stored.size(); at += Bytes) {
    std::array<std::byte, sizeof(std::uint64_t)> bits{};
    std::copy_n(&stored[at], Bytes, bits.begin());
    if (big_endian) std::reverse(bits.begin(), bits.begin() + Bytes);
    const auto value = to_wire(std::bit_cast<std::uint64_t>(bits));
    std::memcpy(wire, &value, sizeof value);
    wire += sizeof value;
  }
}

}  // namespace

StoredType StoredType::of(Component component) {
  if (component == Component::f32) return {Kind::floating, 4};
  return {component == Component::u8 ? Kind::offset_integer : Kind::integer, component == Component::i16 ? 2U : 1U};
}

Component StoredType::component() const {
  if (bytes == 1) return kind == Kind::integer ? Component::i8 : Component::u8;
  return bytes == 2 ? Component::i16 : Component::f32;
}

std::string StoredType::name() const {
  const char* order = big_endian ? "_be" : "_le";
  return static_cast<char>(kind) + std::to_string(8 * (bytes - padding_bytes - headroom_bytes)) +
         (bytes > 1 ? order : "");
}

void StoredType::convert(std::span<const std::byte> stored, std::byte* wire) const {
  const auto from_double = [](std::uint64_t bits) { return static_cast<float>(std::bit_cast<double>(bits)); };
  const auto from_float = [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits); };
  // With its sign at bit 31, whatever its width.
  const auto full_scale = [this](std::uint64_t bits) {
    const std::uint64_t sign_flip = kind == Kind::offset_integer ? 1U << 31 : 0;
    return static_cast<std::int32_t>((bits << 8 * (4 - bytes + padding_bytes)) ^ sign_flip);
  };
  const auto from_short = [&](std::uint64_t bits) { return static_cast<std::int16_t>(full_scale(bits) >> 16); };
  const float unit = 0x1p-31F * static_cast<float>(1U << 8 * headroom_bytes);
  const auto from_long = [&](std::uint64_t bits) { return static_cast<float>(full_scale(bits)) * unit; };

  if (bytes == 8) return convert_each<8>(stored, big_endian, wire, from_double);
  if (kind == Kind::floating) return convert_each<4>(stored, big_endian, wire, from_float);
  if (bytes == 4) return convert_each<4>(stored, big_endian, wire, from_long);
  if (bytes == 3) return convert_each<3>(stored, big_endian, wire, from_long);
  if (bytes == 2) return convert_each<2>(stored, big_endian, wire, from_short);
  std::copy(stored.begin(), stored.end(), wire);
}

std::optional<Datatype> parse_datatype(std::string_view name) {
  using Kind = StoredType::Kind;
  for (const Kind kind : {Kind::floating, Kind::integer, Kind::offset_integer}) {
    for (const std::size_t bytes : {1, 2, 4, 8}) {
      if (kind == Kind::floating ? bytes < 4 : bytes > 4) continue;
      for (const bool big_endian : {false, true}) {
        const Datatype datatype{{kind, bytes, big_endian}, name.starts_with('c')};
        // Writers also leave the byte order out, or give one to single bytes.
        const std::string usual = datatype.name();
        if (name == usual || std::string(name) + "_le" == usual || name == usual + "_le") return datatype;
      }
    }
  }
  return std::nullopt;
}

}  // namespace dechirp
