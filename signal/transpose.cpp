#include "signal/transpose.hpp"

#include <algorithm>
#include <cstring>

namespace dechirp {
namespace {

template <std::size_t Bytes>
void transpose_items(const std::byte* from, std::size_t row_step, std::size_t rows, std::size_t columns,
                     std::byte* into) {
  // Two polarisations, for which a step that is known lets the compiler use vectors.
  if (columns == 2 && row_step == 2 * Bytes) {
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(into + row * Bytes, from + 2 * row * Bytes, Bytes);
      std::memcpy(into + (rows + row) * Bytes, from + (2 * row + 1) * Bytes, Bytes);
    }
    return;
  }
  // Rows a power of two apart compete for the same few lines of the cache.
  constexpr std::size_t kRowsAtOnce = 8;
  for (std::size_t first = 0; first < rows; first += kRowsAtOnce) {
    const std::size_t end = std::min(first + kRowsAtOnce, rows);
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = first; row < end; ++row) {
        std::memcpy(into + (column * rows + row) * Bytes, from + row * row_step + column * Bytes, Bytes);
      }
    }
  }
}

}  // namespace

void transpose(const std::byte* from, std::size_t row_step, std::size_t rows, std::size_t columns,
               std::size_t item_bytes, std::byte* into) {
  if (item_bytes == 1) return transpose_items<1>(from, row_step, rows, columns, into);
  if (item_bytes == 2) return transpose_items<2>(from, row_step, rows, columns, into);
  if (item_bytes == 4) return transpose_items<4>(from, row_step, rows, columns, into);
  if (item_bytes == 8) return transpose_items<8>(from, row_step, rows, columns, into);
  for (std::size_t column = 0; column < columns; ++column) {
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(into + (column * rows + row) * item_bytes, from + row * row_step + column * item_bytes, item_bytes);
    }
  }
}

}  // namespace dechirp
