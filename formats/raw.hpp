#pragma once

#include <memory>
#include <string>

#include "formats/byte_stream.hpp"
#include "formats/recording.hpp"

namespace dechirp {

/// Reads bare samples, of which only the user knows anything.
std::unique_ptr<Recording> open_raw(ByteStream stream, const StreamFacts& stated);

/// Rounds the last `bytes` of a recording down to whole samples, with a warning if that leaves any over.
std::size_t whole_sample_bytes(std::size_t bytes, std::size_t sample_bytes, const std::string& name);

}  // namespace dechirp
