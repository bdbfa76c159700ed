#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "signal/sample_format.hpp"

namespace dechirp {

/// How a file holds one real value, or one of I and Q.
struct StoredType {
  /// SigMF's letters.
  enum class Kind : char { floating = 'f', integer = 'i', offset_integer = 'u' };

  Kind kind = Kind::integer;
  /// 1 to 4 for integers; 4 or 8 for floats.
  std::size_t bytes = 1;
  bool big_endian = false;
  /// Of an integer's most significant bytes, how many are only padding.
  std::size_t padding_bytes = 0;
  /// Of a 32-bit integer's most significant bytes, how many lie above full scale. Unlike padding, they may be in use.
  std::size_t headroom_bytes = 0;

  static StoredType of(Component component);

  /// What it is read as. 16-bit integers stay so; wider ones become floats with a full scale of 1.
  [[nodiscard]] Component component() const;
  [[nodiscard]] bool is_wire_type() const { return *this == of(component()); }
  /// Such as "u16_be".
  [[nodiscard]] std::string name() const;
  /// `wire` takes as many values of `component()` as `stored` holds.
  void convert(std::span<const std::byte> stored, std::byte* wire) const;

  bool operator==(const StoredType&) const = default;
};

struct Datatype {
  StoredType type{};
  bool is_complex = true;

  static Datatype of(SampleFormat format) { return {StoredType::of(format.component), format.is_complex}; }
  [[nodiscard]] std::string name() const { return (is_complex ? "c" : "r") + type.name(); }
  bool operator==(const Datatype&) const = default;
};

/// Takes SigMF's names, such as "cu16_be".
std::optional<Datatype> parse_datatype(std::string_view name);

}  // namespace dechirp
