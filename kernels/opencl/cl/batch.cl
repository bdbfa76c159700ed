// What all kernel variants share: the rows of one launch, the list of those above threshold, and the boxcar test.

/// Mirrors Batch in kernel_variant.hpp.
typedef struct {
  uint first_source, sources, first_factor, factors;
  uint channels, integrate, hop;
  uint first_row, keep_rows, parity, first_listed;
} Batch;

/// How many of the `room` rows from `first` on a list holds. Its first entry is its count.
INLINE uint rows_on_list(__global const uint2* wanted, uint first, uint room) {
  return min(sub_sat(wanted[0].x, first), room);
}

/// The list of rows that the peak rule must look at has two counts, and then a pair of words for each row of a batch:
/// the i-th row above threshold, and whether row i is listed. Launches take turns with the counts, so that each clears
/// the other.
typedef uint RowList;
INLINE __global uint* listed_row(__global RowList* row_list, uint i) { return row_list + 2 + 2 * i; }
INLINE __global uint* is_listed(__global RowList* row_list, uint row) { return listed_row(row_list, row) + 1; }

INLINE void list_row(__global RowList* row_list, uint parity, uint row) {
  if (atomic_xchg(is_listed(row_list, row), 1) == 0) *listed_row(row_list, atomic_inc(row_list + parity)) = row;
}

// Boxcars are tested in chunks of a row. Thresholds are indexed by the width's logarithm, its level. A window that
// runs off the row sees zeros there, and then holds no more than the last one that fits.
#define LOG_CHUNK 5
#define CHUNK (1 << LOG_CHUNK)
#define CHUNK_AND_HALO (CHUNK + CHUNK / 2)

/// Whether any boxcar up to a chunk wide, starting in this chunk, reaches its threshold. Leaves the chunk's sum in
/// cells[0].
INLINE bool narrow_boxcar_passes(float* cells, __global const float* thresholds) {
  float largest = 0;
  UNROLLED(i, CHUNK) largest = fmax(largest, cells[i]);
  bool passes = largest >= thresholds[0];
  UNROLLED(halvings, LOG_CHUNK) {
    largest = 0;
    UNROLLED(i, CHUNK) if (i < CHUNK >> halvings) largest = fmax(largest, cells[i] + cells[i + 1]);
    passes |= largest >= thresholds[halvings + 1];
    UNROLLED(i, CHUNK_AND_HALO / 2) if (i < CHUNK_AND_HALO / 2 >> halvings) cells[i] = cells[2 * i] + cells[2 * i + 1];
  }
  return passes;
}

/// Defines the same for the wider boxcars, from the chunks' sums, which lie `stride` apart in that address space.
#define DEFINE_WIDE_BOXCAR_PASSES(space)                                                                     \
  INLINE bool wide_boxcar_passes(space const float* sums, uint stride, uint chunk, uint chunks, uint levels, \
                                 __global const float* thresholds) {                                         \
    float sum = sums[chunk * stride];                                                                        \
    bool passes = false;                                                                                     \
    for (uint level = LOG_CHUNK + 1, step = 1; level < levels && chunk % step == 0; ++level, step *= 2) {    \
      for (uint i = step; i < 2 * step; ++i) sum += chunk + i < chunks ? sums[(chunk + i) * stride] : 0;     \
      passes |= sum >= thresholds[level];                                                                    \
    }                                                                                                        \
    return passes;                                                                                           \
  }
