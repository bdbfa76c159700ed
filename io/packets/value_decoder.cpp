#include "io/packets/value_decoder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace dechirp::packets {
namespace {

/// Calls `action` with `bytes`, a power of two up to 32, as a constant, so that copies of that size are inlined.
template <std::size_t Size = 1, class Action>
void with_size(std::size_t bytes, Action action) {
  if (bytes == Size) return action(std::integral_constant<std::size_t, Size>{});
  if constexpr (Size < 32) with_size<2 * Size>(bytes, action);
}

template <class T, class Change>
void change_each(Bytes values, std::byte* out, Change change) {
  const std::byte* const in = values.data();
  const std::size_t count = values.size() / sizeof(T);
  for (std::size_t i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, in + i * sizeof value, sizeof value);
    value = change(value);
    std::memcpy(out + i * sizeof value, &value, sizeof value);
  }
}

float level_of(const ValueCoding& coding, std::uint32_t code, bool is_float) {
  constexpr std::array kTwoBitLevels{-3.316505F, -1.0F, 1.0F, 3.316505F};
  const std::uint32_t half = 1U << (coding.bits - 1);
  if (coding.kind == ValueCoding::Kind::twos_complement) return static_cast<float>(code ^ half) - half;
  if (coding.bits == 1) return code == 0 ? -1 : 1;
  if (coding.bits == 2) return is_float ? kTwoBitLevels.at(code) : std::round(12 * kTwoBitLevels.at(code));
  return static_cast<float>(code) - (coding.bits == 8 ? kU8Zero : half);
}

/// The highest bit first, at a depth that need not divide a byte.
std::uint32_t code_at(Bytes payload, std::size_t bit, std::uint32_t bits) {
  std::uint32_t word = 0;
  const std::size_t at = bit / 8;
  if (at + sizeof word <= payload.size()) {
    std::memcpy(&word, &payload[at], sizeof word);
  } else {
    std::memcpy(&word, &payload[at], payload.size() - at);
  }
  return __builtin_bswap32(word) << bit % 8 >> (32 - bits);
}

}  // namespace

void recode(const ValueCoding& from, const ValueCoding& to, Bytes values, std::byte* out) {
  const bool swaps = from.bits > 8 && from.big_endian != to.big_endian;
  const bool flips = from.kind != to.kind;
  if (!swaps && !flips) {
    std::memmove(out, values.data(), values.size());
  } else if (from.bits == 8) {
    change_each<std::uint8_t>(values, out, [](std::uint8_t value) { return value ^ 0x80U; });
  } else if (from.bits == 32) {
    change_each<std::uint32_t>(values, out, [](std::uint32_t value) { return __builtin_bswap32(value); });
  } else {
    const std::uint16_t sign = flips ? (to.big_endian ? 0x80 : 0x8000) : 0;
    if (swaps) {
      change_each<std::uint16_t>(values, out, [sign](std::uint16_t value) { return (value << 8 | value >> 8) ^ sign; });
    } else {
      change_each<std::uint16_t>(values, out, [sign](std::uint16_t value) { return value ^ sign; });
    }
  }
}

ValueDecoder::ValueDecoder(Component component)
    : component_(component), value_bytes_(SampleFormat{component, false}.bytes()) {}

void ValueDecoder::decode(const ValueCoding& coding, Bytes payload, std::size_t values, std::byte* out) {
  if (coding.bits == 8 * value_bytes_) {
    return recode(coding, ValueCoding::of(component_, false), payload.first(values * value_bytes_), out);
  }
  if (tabled_ != coding) make_tables(coding);
  if (8 % coding.bits == 0) {
    const std::size_t per_byte = 8 / coding.bits;
    const std::size_t whole = values / per_byte;
    const std::byte* const table = by_byte_.data();
    with_size(per_byte * value_bytes_, [=](auto size) {
      const auto row = [=](std::size_t i) { return table + size * std::to_integer<std::size_t>(payload[i]); };
      for (std::size_t i = 0; i < whole; ++i) std::memcpy(out + i * size, row(i), size);
      if (values % per_byte != 0) std::memcpy(out + whole * size, row(whole), values % per_byte * size / per_byte);
    });
    return;
  }
  const std::byte* const table = by_code_.data();
  with_size(value_bytes_, [=, bits = coding.bits](auto size) {
    for (std::size_t i = 0; i < values; ++i)
      std::memcpy(out + i * size, table + size * code_at(payload, i * bits, bits), size);
  });
}

void ValueDecoder::make_tables(const ValueCoding& coding) {
  const bool is_float = component_ == Component::f32;
  const float scale = value_bytes_ == 1 && coding.bits > 8 ? std::ldexp(1.0F, 8 - static_cast<int>(coding.bits)) : 1;
  std::vector<Iq> levels(std::size_t{1} << coding.bits);
  for (std::uint32_t code = 0; code < levels.size(); ++code) {
    // Codes are read with their highest byte first.
    const std::uint32_t meant = coding.bits == 16 && !coding.big_endian ? __builtin_bswap16(code) : code;
    const float level = scale * level_of(coding, meant, is_float);
    levels[code] = is_float ? level : std::floor(level) + (component_ == Component::u8 ? 0.5F : 0);
  }
  by_code_.resize(levels.size() * value_bytes_);
  pack({component_, false}, levels, by_code_);

  by_byte_.clear();
  for (std::uint32_t byte = 0; 8 % coding.bits == 0 && byte < 256; ++byte) {
    for (std::uint32_t bit = 0; bit < 8; bit += coding.bits) {
      const std::uint32_t low = coding.big_endian ? 8 - coding.bits - bit : bit;
      const std::byte* const value = &by_code_[value_bytes_ * bit_field(byte, low + coding.bits - 1, low)];
      by_byte_.insert(by_byte_.end(), value, value + value_bytes_);
    }
  }
  tabled_ = coding;
}

}  // namespace dechirp::packets
