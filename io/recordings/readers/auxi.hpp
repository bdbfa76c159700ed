#pragma once

#include <string>
#include <string_view>

#include "io/recordings/readers/container.hpp"

namespace dechirp {

/// The start time and centre frequency of a WAV file, from its name and its "auxi" chunk, which may be binary, XML or
/// empty.
Segment read_auxi(std::string_view chunk, const std::string& name);

}  // namespace dechirp
