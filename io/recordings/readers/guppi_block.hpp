#pragma once

#include "io/recordings/readers/guppi_header.hpp"

namespace dechirp {

/// The block of [channel][time] that starts at `stream`, as [time][channel]. It is read whole once any of it is wanted,
/// and until then `stream` must stay where it is. Of a block that is cut short, it gives what every channel has.
ByteStream guppi_block_by_time(ByteStream& stream, const GuppiShape& shape);

}  // namespace dechirp
