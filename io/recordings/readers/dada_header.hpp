#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/recordings/readers/keywords.hpp"
#include "io/recordings/readers/packed.hpp"

namespace dechirp {

/// What must be the same in every header of a PSRDADA observation.
struct DadaShape {
  /// Once unpacked.
  Datatype datatype{};
  std::size_t values_per_byte = 1;
  Coding coding{};
  std::uint32_t polarizations = 1;
  std::uint32_t channels = 1;
  double bandwidth_hz = 0;
  std::optional<double> interval_us{};

  bool operator==(const DadaShape&) const = default;
};

inline constexpr std::size_t kUsualDadaHeaderBytes = 4096;

/// Lines of "KEY value # comment", up to the first zero.
Keywords parse_dada_header(std::string_view text, const std::string& name);
bool is_dada_header(std::string_view bytes);
/// Leaves `stream` at the samples. Both throw InputError.
Keywords take_dada_header(ByteStream& stream);
DadaShape read_dada_shape(const Keywords& header);

}  // namespace dechirp
