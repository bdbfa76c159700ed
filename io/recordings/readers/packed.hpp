#pragma once

#include "io/recordings/readers/readers.hpp"

namespace dechirp {

/// What the codes of 2 or 4 bits stand for.
enum class Coding : std::uint8_t { twos_complement, offset_binary, descending };

/// Gives a signed byte for each value of a container that packs several in a byte, the first in the highest bits. Any
/// other container is returned as it is.
ContainerPtr unpacked(ContainerPtr container, Coding coding);

}  // namespace dechirp
