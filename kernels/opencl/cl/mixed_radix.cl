// The fused variant for lengths that are not a power of two: a work-group of THREADS takes a row from its frames to the
// threshold test. LENGTH is RADIX_0 RADIX_1 RADIX_2 RADIX_3, of which the last one or two may be 1. Pass p turns digit
// p of the points, counted from the highest, into digit p of the bins, counted from the lowest.
//
//   memory:   tile[digit 1][digit 2][digit 3][digit 0]     digit 0 is padded to an odd size against bank conflicts
//             row[chunk][CHUNK cells and their sum]        while testing boxcars
//
// The first pass reads the frame, and the last keeps its bins. Those between write where they read, so that a pass
// needs one barrier.

#define PITCH (RADIX_0 | 1)
#define LAST_RADIX (RADIX_3 > 1 ? RADIX_3 : RADIX_2 > 1 ? RADIX_2 : RADIX_1)
/// In each round of the last pass, a work-item has one butterfly j, and ends with the bins j + LAST_BUTTERFLIES k.
#define LAST_BUTTERFLIES (LENGTH / LAST_RADIX)
#define LAST_ROUNDS ((LAST_BUTTERFLIES + THREADS - 1) / THREADS)

INLINE uint my_butterfly(int round) { return (uint)get_local_id(0) + round * THREADS; }
INLINE uint my_cell(int i) { return my_butterfly(i / LAST_RADIX) + i % LAST_RADIX * LAST_BUTTERFLIES; }
INLINE bool has_cell(int i) { return my_butterfly(i / LAST_RADIX) < LAST_BUTTERFLIES && my_cell(i) < CELLS; }

/// Gives `v` the bins of butterfly j, in the pass after those whose radices multiply to `done`. Returns where the first
/// of its points lies in the tile.
INLINE uint later_butterfly(float2* v, __local const float2* tile, uint j, int radix, int done) {
  const uint bin = j % done, rest = LENGTH / done / radix;
  uint column = j / done;
  if (done > RADIX_0) column += bin / RADIX_0 % RADIX_1 * (RADIX_2 * RADIX_3);
  if (done > RADIX_0 * RADIX_1) column += bin / (RADIX_0 * RADIX_1) * RADIX_3;
  const uint first = column * PITCH + bin % RADIX_0;
  UNROLLED(n, radix) v[n] = tile[first + n * rest * PITCH];

  // Twiddles are counted from the middle point, so that pairs share one. That turns each final bin, but not its power.
  const int middle = radix / 2;
  const float radians = bin * (-2 * M_PI_F / (done * radix));
  UNROLLED(n, middle) {
    const float2 twiddle = phasor((n + 1) * radians);
    v[middle - n - 1] = times(v[middle - n - 1], conjugate(twiddle));
    if (middle + n + 1 < radix) v[middle + n + 1] = times(v[middle + n + 1], twiddle);
  }
  if (FACTOR == FACTOR_PLAIN) UNROLLED(n, radix) v[n] = times(v[n], phasor(middle * radians));
  small_transform(v, radix);
  return first;
}

INLINE void middle_pass(__local float2* tile, int radix, int done) {
  for (uint j = get_local_id(0); j < LENGTH / radix; j += THREADS) {
    float2 v[LARGEST_RADIX];
    const uint first = later_butterfly(v, tile, j, radix, done);
    UNROLLED(k, radix) tile[first + k * (LENGTH / done / radix) * PITCH] = v[k];
  }
  SYNC_LOCAL();
}

/// All passes but the last, for one term of a row.
INLINE void fill_tile(Batch batch, __global const float2* frames, __global const Entry* table,
                      __global const float* window, uint source, uint factor, uint term, __local float2* tile) {
  const uint columns = LENGTH / RADIX_0;
  for (uint j = get_local_id(0); j < columns; j += THREADS) {
    Walk walk = start_walk(batch, frames, table, window, source, factor, term, j, columns);
    float2 v[RADIX_0];
    UNROLLED(n, RADIX_0) v[n] = next_point(&walk, (size_t)j + n * columns);
    small_transform(v, RADIX_0);
    UNROLLED(k, RADIX_0) tile[j * PITCH + k] = v[k];
  }
  SYNC_LOCAL();
#if RADIX_2 > 1
  middle_pass(tile, RADIX_1, RADIX_0);
#endif
#if RADIX_3 > 1
  middle_pass(tile, RADIX_2, RADIX_0 * RADIX_1);
#endif
}

#if FACTOR == FACTOR_PLAIN

KERNEL(THREADS) mixed_radix(VARIANT_PARAMETERS) {
  __local float2 tile[LOCAL_BYTES / sizeof(float2)];
  fill_tile(batch, frames, table, window, 0, get_group_id(0), 0, tile);
  __global float2* bins = results + (size_t)(batch.first_row + get_group_id(0)) * LENGTH;
  for (uint j = get_local_id(0); j < LAST_BUTTERFLIES; j += THREADS) {
    float2 v[LAST_RADIX];
    later_butterfly(v, tile, j, LAST_RADIX, LAST_BUTTERFLIES);
    UNROLLED(k, LAST_RADIX) bins[j + k * LAST_BUTTERFLIES] = v[k];
  }
}

#else

#define OWN_CELLS (LAST_ROUNDS * LAST_RADIX)

/// Whether any of this work-item's share of the windows is above threshold.
INLINE bool any_boxcar_passes(const float* powers, __local float* row, __global const float* thresholds) {
#if WIDTH_LEVELS == 1
  float largest = 0;
  UNROLLED(i, OWN_CELLS) largest = fmax(largest, CELLS == LENGTH || has_cell(i) ? powers[i] : 0);
  return largest >= thresholds[0];
#else
  const uint t = get_local_id(0);
  SYNC_LOCAL();
  UNROLLED(i, OWN_CELLS) if (has_cell(i)) row[my_cell(i) + my_cell(i) / CHUNK] = powers[i];
  if (t < CHUNK / 2) row[CHUNKS * CHUNK_PITCH + t] = 0;
  return local_row_passes(row, t, thresholds);
#endif
}

/// Searches one row. If it is above threshold, it is written and listed as `row` of the batch. The whole group calls
/// this, as often as it likes.
INLINE void search_row(ROW_PARAMETERS, uint source, uint factor, uint row, __local float2* memory,
                       __local uint* passes) {
  float powers[OWN_CELLS];
  UNROLLED(i, OWN_CELLS) powers[i] = 0;
  uint term = 0;
  do {
    SYNC_LOCAL();
    if (get_local_id(0) == 0) *passes = 0;
    fill_tile(batch, frames, table, window, source, factor, term, memory);
    UNROLLED(round, LAST_ROUNDS) if (my_butterfly(round) < LAST_BUTTERFLIES) {
      float2 v[LAST_RADIX];
      later_butterfly(v, memory, my_butterfly(round), LAST_RADIX, LAST_BUTTERFLIES);
      float* sums = powers + round * LAST_RADIX;
      UNROLLED(k, LAST_RADIX) sums[k] = ONE_TERM ? power_of(v[k]) : sums[k] + power_of(v[k]);
    }
  } while (++term < terms_of(batch));

  if (any_boxcar_passes(powers, (__local float*)memory, thresholds)) atomic_or(passes, 1);
  SYNC_LOCAL();
  if (*passes || batch.keep_rows) {
    __global float* cells = results + (size_t)(batch.first_row + row) * CELLS;
    UNROLLED(i, OWN_CELLS) if (has_cell(i)) cells[my_cell(i)] = powers[i];
    if (*passes && get_local_id(0) == 0) list_row(row_list, batch.parity, row);
  }
}

KERNEL(THREADS) mixed_radix(VARIANT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  __local uint passes;
#if LISTED
  for (uint row = get_group_id(0); row < rows_of(batch, wanted); row += get_num_groups(0)) {
    const uint2 which = row_at(batch, wanted, row);
    search_row(ROW_ARGUMENTS, which.x, which.y, row, memory, &passes);
  }
#else
  const uint source = get_group_id(1), factor = get_group_id(0);
  search_row(ROW_ARGUMENTS, source, factor, source * batch.factors + factor, memory, &passes);
#endif
}

#endif
