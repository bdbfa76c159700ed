// The test of windows wider than a cell, for the forms that leave their rows in global memory. A work-item takes a
// chunk, and `groups` work-groups take a row.

DEFINE_WIDE_WINDOW_IS_LIT(__global)

INLINE void list_row_if(bool condition, __local uint* any, __global LitRows* lit, uint parity, uint row) {
  if (get_local_id(0) == 0) *any = 0;
  SYNC_LOCAL();
  if (condition) atomic_or(any, 1);
  SYNC_LOCAL();
  if (get_local_id(0) == 0 && *any) list_row(lit, parity, row);
}

KERNEL(GROUP_SIZE)
screen_narrow(__global const float4* restrict rows, uint chunks, uint groups, __global const float* restrict thresholds,
              __global float* restrict sums, __global LitRows* lit, uint parity) {
  __local uint any;
  const uint row = get_group_id(0) / groups, chunk = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0);
  bool is_lit = false;
  if (chunk < chunks) {
    const size_t at = (size_t)row * chunks + chunk;
    float cells[CHUNK_AND_HALO];
    UNROLLED(i, CHUNK_AND_HALO / 4) {
      const float4 four = i < CHUNK / 4 || chunk + 1 < chunks ? rows[at * (CHUNK / 4) + i] : (float4)(0);
      cells[4 * i] = four.x, cells[4 * i + 1] = four.y, cells[4 * i + 2] = four.z, cells[4 * i + 3] = four.w;
    }
    is_lit = narrow_window_is_lit(cells, thresholds);
    sums[at] = cells[0];
  }
  list_row_if(is_lit, &any, lit, parity, row);
}

KERNEL(GROUP_SIZE)
screen_wide(__global const float* sums, uint chunks, uint groups, __global const float* thresholds, uint levels,
            __global LitRows* lit, uint parity) {
  __local uint any;
  const uint row = get_group_id(0) / groups, chunk = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0);
  const bool is_lit =
      chunk < chunks && wide_window_is_lit(sums + (size_t)row * chunks, 1, chunk, chunks, levels, thresholds);
  list_row_if(is_lit, &any, lit, parity, row);
}
