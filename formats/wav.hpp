#pragma once

#include <memory>

#include "formats/byte_stream.hpp"
#include "formats/recording.hpp"

namespace dechirp {

bool starts_as_wav(ByteStream& stream);

/// Reads WAV and RF64. Two channels are I and Q unless `stated` has a real format; more are real unless it has a
/// complex one. 24- and 32-bit integers and doubles, which the wire lacks, become floats with a full scale of 1.
std::unique_ptr<Recording> open_wav(ByteStream stream, const StreamFacts& stated, const StreamFacts& forced);

}  // namespace dechirp
