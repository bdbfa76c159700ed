// The general variant's steps before and after the library's transform, which works in place on work[row][term][point].
// A work-group takes a piece of one transform, or of one row.

#define OWN_POINTS (PIECE / GROUP_SIZE)

KERNEL(GROUP_SIZE) multiply(VARIANT_PARAMETERS) {
  const uint pieces = (LENGTH + PIECE - 1) / PIECE, matrix = get_group_id(0) / pieces;
  const uint row = matrix / terms_of(batch), term = matrix % terms_of(batch);
  const uint first = get_group_id(0) % pieces * PIECE + get_local_id(0);
  if (LISTED && row >= rows_of(batch, wanted)) return;
  const uint2 which = row_at(batch, wanted, row);
  Walk walk = start_walk(batch, frames, table, window, which.x, which.y, term, first, GROUP_SIZE);
  __global float2* points = work + (size_t)matrix * LENGTH;
  UNROLLED(i, OWN_POINTS) {
    const uint at = first + i * GROUP_SIZE;
    const float2 x = next_point(&walk, min(at, LENGTH - 1U));
    if (at < LENGTH) points[at] = x;
  }
}

KERNEL(GROUP_SIZE) square(VARIANT_PARAMETERS) {
  __local uint passes;
  const uint pieces = (CELLS + PIECE - 1) / PIECE, row = get_group_id(0) / pieces;
  const uint first = get_group_id(0) % pieces * PIECE + get_local_id(0);
  if (LISTED && row >= rows_of(batch, wanted)) return;
  if (get_local_id(0) == 0) passes = 0;
  SYNC_LOCAL();
  float powers[OWN_POINTS];
  UNROLLED(i, OWN_POINTS) powers[i] = 0;
  for (uint term = 0; term < terms_of(batch); ++term) {
    __global const float2* bins = work + (size_t)(row * terms_of(batch) + term) * LENGTH;
    UNROLLED(i, OWN_POINTS) powers[i] += power_of(bins[min(first + i * GROUP_SIZE, CELLS - 1U)]);
  }
  float largest = 0;
  UNROLLED(i, OWN_POINTS) largest = fmax(largest, powers[i]);
  if (largest >= thresholds[0]) atomic_or(&passes, 1);
  SYNC_LOCAL();
  // Only a work-group that sees all of a row's windows can tell that nobody will read it.
  if (passes || batch.keep_rows || pieces > 1 || WIDTH_LEVELS > 1) {
    __global float* cells = results + (size_t)(batch.first_row + row) * CELLS;
    UNROLLED(i, OWN_POINTS) if (first + i * GROUP_SIZE < CELLS) cells[first + i * GROUP_SIZE] = powers[i];
  }
  if (get_local_id(0) == 0 && passes) list_row(row_list, batch.parity, row);
}
