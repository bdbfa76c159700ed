#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/stream_facts.hpp"

namespace dechirp {

struct NameFacts {
  StreamFacts stream{};
  std::optional<std::int64_t> time_ns{};
};

/// What gqrx, SDR#, HDSDR, SDRuno, SDRconnect and SDR++ put in the names of their baseband recordings.
NameFacts read_file_name(const std::string& path);

/// With its dot.
std::string lower_case_extension(const std::string& path);

}  // namespace dechirp
