#pragma once

#include <string>
#include <string_view>

#include "io/recordings/readers/container.hpp"

namespace dechirp {

/// The start time and centre frequency of a WAV file, from its name, its "auxi" chunk, which may be binary or XML, and
/// a Perseus's "rcvr" chunk. Either chunk may be empty.
Segment read_auxi(std::string_view chunk, std::string_view rcvr, const std::string& name);

}  // namespace dechirp
