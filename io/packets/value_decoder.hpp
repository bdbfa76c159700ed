#pragma once

#include <vector>

#include "io/packets/packet.hpp"

namespace dechirp::packets {

/// Turns a payload's values into those of a wire format. Integers keep their scale, and where they are too deep their
/// highest bits. Two bits of offset binary become ±1 and ±3.3165 as floats, and twelve times that as integers.
class ValueDecoder {
 public:
  explicit ValueDecoder(Component component);

  /// Decodes the first `values` of `payload`. Floats can only become floats.
  void decode(const ValueCoding& coding, Bytes payload, std::size_t values, std::byte* out);

 private:
  void make_tables(const ValueCoding& coding);

  Component component_;
  std::size_t value_bytes_;
  std::optional<ValueCoding> tabled_;
  /// Decoded values: [code], and for a depth that divides a byte, [byte][value].
  std::vector<std::byte> by_code_;
  std::vector<std::byte> by_byte_;
};

/// Between two codings of the same 8, 16 or 32 bits. `out` may be `values`.
void recode(const ValueCoding& from, const ValueCoding& to, Bytes values, std::byte* out);

}  // namespace dechirp::packets
