// The two-pass variant, for frames that do not fit on chip. The frame is a matrix, and each pass transforms its
// columns, LANES neighbouring ones to a work-group. Between the passes it is transposed, and stored so that a
// work-group of the second pass reads one block:
//
//   frame    [point of the first pass][point of the second]
//   work     [row][term][bin of the first / LANES][point of the second][bin of the first % LANES]
//   result   [bin of the second][bin of the first]
//
// Where the passes differ in length, each comes from a program of its own.

#define HEIGHT (1 << LOG_LENGTH)
#define COLUMNS (LENGTH / HEIGHT)
#define BLOCKS (COLUMNS / LANES)

INLINE uint my_column(void) { return (uint)get_group_id(0) % BLOCKS * LANES + my_lane(); }

KERNEL(GROUP_SIZE) first_pass(VARIANT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  const uint t = my_thread(), column = my_column(), matrix = get_group_id(0) / BLOCKS;
  const uint row = matrix / terms_of(batch), term = matrix % terms_of(batch);
  const size_t first = t * COLUMNS + column;
  if (LISTED && row >= rows_of(batch, wanted)) return;
  const uint2 which = row_at(batch, wanted, row);
  Walk walk = start_walk(batch, frames, table, window, which.x, which.y, term, first, THREADS * COLUMNS);
  float2 v[POINTS];
  UNROLLED(i, POINTS) v[i] = next_point(&walk, first + i * THREADS * COLUMNS);
  transform(v, memory, t, false);
  __global float2* transposed = work + (size_t)matrix * LENGTH + column * LANES;
  UNROLLED(i, POINTS) {
    const uint bin = t + i * THREADS;
    transposed[bin / LANES * (COLUMNS * LANES) + bin % LANES] = v[i];
  }
}

INLINE void transform_block(float2* v, __global const float2* matrix, __local float2* memory) {
  const uint t = my_thread(), column = my_column();
  __global const float2* points = matrix + (size_t)get_group_id(0) % BLOCKS * (HEIGHT * LANES) + get_local_id(0);
  const uint step = column * (uint)(0x100000000UL / LENGTH);
  UNROLLED(i, POINTS) v[i] = times(points[i * GROUP_SIZE], unwind(step * (t + i * THREADS)));
  transform(v, memory, t, !ONE_TERM);
}

KERNEL(GROUP_SIZE) second_pass(VARIANT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  const uint row = get_group_id(0) / BLOCKS, first = my_thread() * COLUMNS + my_column();
  if (LISTED && row >= rows_of(batch, wanted)) return;
  __global Result* cells = results + (size_t)(batch.first_row + row) * CELLS + first;
  float2 v[POINTS];
#if FACTOR == FACTOR_PLAIN
  transform_block(v, work + (size_t)row * LENGTH, memory);
  UNROLLED(i, POINTS) cells[i * THREADS * COLUMNS] = v[i];
#else
  __local uint passes;
  if (get_local_id(0) == 0) passes = 0;
  float powers[POINTS];
  UNROLLED(i, POINTS) powers[i] = 0;
  uint term = 0;
  do {
    transform_block(v, work + (size_t)(row * terms_of(batch) + term) * LENGTH, memory);
    UNROLLED(i, POINTS) powers[i] += power_of(v[i]);
  } while (++term < terms_of(batch));

  float largest = 0;
  UNROLLED(i, POINTS) if (i * THREADS * COLUMNS < CELLS && first + i * THREADS * COLUMNS < CELLS) {
    cells[i * THREADS * COLUMNS] = powers[i];
    largest = fmax(largest, powers[i]);
  }
  if (largest >= thresholds[0]) atomic_or(&passes, 1);
  SYNC_LOCAL();
  if (get_local_id(0) == 0 && passes) list_row(row_list, batch.parity, row);
#endif
}
