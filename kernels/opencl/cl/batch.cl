// What all forms of the bank share: the rows of one launch, the list of lit rows, and the test of wide windows.

/// Mirrors Batch in form.hpp.
typedef struct {
  uint first_source, sources, first_variant, variants;
  uint channels, integrate, hop;
  uint first_row, keep_rows, parity;
} Batch;

/// The list of rows that the peak rule must look at has two counts, and then a pair of words for each row of a batch:
/// the i-th lit row, and whether row i is listed. Launches take turns with the counts, so that each clears the other.
typedef uint LitRows;
INLINE __global uint* lit_row(__global LitRows* lit, uint i) { return lit + 2 + 2 * i; }
INLINE __global uint* is_listed(__global LitRows* lit, uint row) { return lit_row(lit, row) + 1; }

INLINE void list_row(__global LitRows* lit, uint parity, uint row) {
  if (atomic_xchg(is_listed(lit, row), 1) == 0) *lit_row(lit, atomic_inc(lit + parity)) = row;
}

// Windows are screened in chunks of a row. Thresholds are indexed by the width's logarithm, its level. A window that
// runs off the row sees zeros there, and then holds no more than the last one that fits.
#define LOG_CHUNK 5
#define CHUNK (1 << LOG_CHUNK)
#define CHUNK_AND_HALO (CHUNK + CHUNK / 2)

/// Whether a window up to a chunk wide that starts in this chunk is lit. Leaves the chunk's sum in cells[0].
INLINE bool narrow_window_is_lit(float* cells, __global const float* thresholds) {
  float largest = 0;
  UNROLLED(i, CHUNK) largest = fmax(largest, cells[i]);
  bool lit = largest >= thresholds[0];
  UNROLLED(halvings, LOG_CHUNK) {
    largest = 0;
    UNROLLED(i, CHUNK) if (i < CHUNK >> halvings) largest = fmax(largest, cells[i] + cells[i + 1]);
    lit |= largest >= thresholds[halvings + 1];
    UNROLLED(i, CHUNK_AND_HALO / 2) if (i < CHUNK_AND_HALO / 2 >> halvings) cells[i] = cells[2 * i] + cells[2 * i + 1];
  }
  return lit;
}

/// Defines the same for the wider windows, from the chunks' sums, which lie `stride` apart in that address space.
#define DEFINE_WIDE_WINDOW_IS_LIT(space)                                                                     \
  INLINE bool wide_window_is_lit(space const float* sums, uint stride, uint chunk, uint chunks, uint levels, \
                                 __global const float* thresholds) {                                         \
    float sum = sums[chunk * stride];                                                                        \
    bool lit = false;                                                                                        \
    for (uint level = LOG_CHUNK + 1, step = 1; level < levels && chunk % step == 0; ++level, step *= 2) {    \
      for (uint i = step; i < 2 * step; ++i) sum += chunk + i < chunks ? sums[(chunk + i) * stride] : 0;     \
      lit |= sum >= thresholds[level];                                                                       \
    }                                                                                                        \
    return lit;                                                                                              \
  }
