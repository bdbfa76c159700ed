#pragma once

#include <cstddef>

namespace dechirp {

/// Copies [row][column] to [column][row]. The rows of `from` lie `row_step` bytes apart.
void transpose(const std::byte* from, std::size_t row_step, std::size_t rows, std::size_t columns,
               std::size_t item_bytes, std::byte* into);

}  // namespace dechirp
