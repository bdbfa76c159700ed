#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/stream_facts.hpp"
#include "io/recordings/readers/stored_type.hpp"

namespace dechirp {

struct NameFacts {
  /// All but the format, which need not be one of the wire's.
  StreamFacts stream{};
  std::optional<Datatype> datatype{};
  /// From an extension such as .f32, which some programs use for real samples and others for complex ones.
  std::optional<StoredType> values{};
  std::optional<std::int64_t> time_ns{};
  /// Every number that has a unit, whether or not its meaning is known.
  std::vector<double> quantities_hz{};
};

/// What the common recorders put in the names of their files.
NameFacts read_file_name(const std::string& path);

/// With its dot.
std::string lower_case_extension(const std::string& path);

}  // namespace dechirp
