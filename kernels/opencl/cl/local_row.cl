// The test of boxcars for the variants that hold a row in local memory, as [chunk][CHUNK cells and their sum][lane].
// Half a chunk of zeros follows the row.

#define CHUNKS (CELLS / CHUNK)
#define CHUNK_PITCH ((CHUNK + 1) * LANES)

DEFINE_WIDE_BOXCAR_PASSES(__local)

/// Whether any of work-item t's share of the windows is above threshold. The whole group calls this, each work-item
/// once it has stored its cells.
INLINE bool local_row_passes(__local float* row, uint t, __global const float* thresholds) {
  SYNC_LOCAL();
  bool passes = false;
  for (uint chunk = t; chunk < CHUNKS; chunk += THREADS) {
    float cells[CHUNK_AND_HALO];
    UNROLLED(i, CHUNK_AND_HALO) cells[i] = row[chunk * CHUNK_PITCH + (i + i / CHUNK) * LANES];
    passes |= narrow_boxcar_passes(cells, thresholds);
    row[chunk * CHUNK_PITCH + CHUNK * LANES] = cells[0];
  }
  SYNC_LOCAL();
  for (uint chunk = t; chunk < CHUNKS; chunk += THREADS) {
    passes |= wide_boxcar_passes(row + CHUNK * LANES, CHUNK_PITCH, chunk, CHUNKS, WIDTH_LEVELS, thresholds);
  }
  return passes;
}
