// The boxcar test at widths over one cell, for the variants that leave their rows in global memory. A work-item takes a
// chunk, and `groups` work-groups take a row.

DEFINE_WIDE_BOXCAR_PASSES(__global)

INLINE void list_row_if(bool condition, __local uint* any, __global RowList* row_list, uint parity, uint row) {
  if (get_local_id(0) == 0) *any = 0;
  SYNC_LOCAL();
  if (condition) atomic_or(any, 1);
  SYNC_LOCAL();
  if (get_local_id(0) == 0 && *any) list_row(row_list, parity, row);
}

KERNEL(GROUP_SIZE)
test_narrow_boxcars(__global const float4* restrict rows, uint chunks, uint groups,
                    __global const float* restrict thresholds, __global float* restrict sums,
                    __global RowList* row_list, uint parity, __global const uint2* wanted, uint first_listed) {
  __local uint any;
  const uint row = get_group_id(0) / groups, chunk = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0);
  if (wanted && row >= rows_on_list(wanted, first_listed, UINT_MAX)) return;
  bool passes = false;
  if (chunk < chunks) {
    const size_t at = (size_t)row * chunks + chunk;
    float cells[CHUNK_AND_HALO];
    UNROLLED(i, CHUNK_AND_HALO / 4) {
      const float4 four = i < CHUNK / 4 || chunk + 1 < chunks ? rows[at * (CHUNK / 4) + i] : (float4)(0);
      cells[4 * i] = four.x, cells[4 * i + 1] = four.y, cells[4 * i + 2] = four.z, cells[4 * i + 3] = four.w;
    }
    passes = narrow_boxcar_passes(cells, thresholds);
    sums[at] = cells[0];
  }
  list_row_if(passes, &any, row_list, parity, row);
}

KERNEL(GROUP_SIZE)
test_wide_boxcars(__global const float* sums, uint chunks, uint groups, __global const float* thresholds, uint levels,
                  __global RowList* row_list, uint parity, __global const uint2* wanted, uint first_listed) {
  __local uint any;
  const uint row = get_group_id(0) / groups, chunk = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0);
  if (wanted && row >= rows_on_list(wanted, first_listed, UINT_MAX)) return;
  const bool passes =
      chunk < chunks && wide_boxcar_passes(sums + (size_t)row * chunks, 1, chunk, chunks, levels, thresholds);
  list_row_if(passes, &any, row_list, parity, row);
}
