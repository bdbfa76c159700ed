// The steps of kernels/operations/chirp_fold.hpp for one rate, around the library's transform. A work-item has one bin,
// and a work-group lies within one row.
//
//   points[window][input][falls][bin]               of the job's windows
//   cells [window modulo rows][input][falls][bin]

#define GROUPS_IN_WORK (GROUP_SIZE / GROUP_BINS)
#define EIGHTHS (GROUP_BINS / 8)

/// Mirrors DeviceChirpFold::Windows. Window i ends at end + (fraction + i step) / 2^FRACTION_BITS.
typedef struct {
  uint first, end, fraction, step_whole, step_fraction, log_length, row_mask;
} Windows;

/// Mirrors FoldPeak.
typedef struct {
  uint window, bin, sum, fold_and_falls;
} FoldPeak;

INLINE uint window_end(Windows w, uint i) {
  return w.end + i * w.step_whole + (uint)((w.fraction + (ulong)i * w.step_fraction) >> FRACTION_BITS);
}

INLINE size_t row_of(Windows w, uint window, uint input_and_falls) {
  return (size_t)((window & w.row_mask) * 2 * INPUTS + input_and_falls) << w.log_length;
}

KERNEL(GROUP_SIZE)
dechirp_windows(Windows w, __global const float2* clean, uint mask, __global const float2* factor,
                __global float2* points) {
  const uint length = 1U << w.log_length, n = get_global_id(0) & (length - 1), row = get_global_id(0) >> w.log_length;
  float2 x = 0, rising = 0;
  if (n < w.step_whole) {
    x = clean[row % INPUTS * (mask + 1UL) + ((window_end(w, row / INPUTS) - w.step_whole + n) & mask)];
    rising = factor[n];
  }
  __global float2* own = points + ((size_t)row * 2 << w.log_length) + n;
  own[0] = times(x, rising);
  own[length] = times(x, conjugate(rising));
}

/// `bits` holds the work-group's own groups of bins, and one more on each side.
KERNEL(GROUP_SIZE) make_cells(Windows w, __global const float2* points, __global uchar* cells) {
  __local uint bits[GROUP_SIZE + 2 * GROUP_BINS], eighths[(GROUPS_IN_WORK + 2) * EIGHTHS];
  const uint mask = (1U << w.log_length) - 1, bin = get_global_id(0) & mask, row = get_global_id(0) >> w.log_length;
  const uint me = get_local_id(0);
  __global const float2* own = points + ((size_t)row << w.log_length);
  const float power = power_of(own[bin]);
  bits[GROUP_BINS + me] = as_uint(power) / GROUP_BINS;
  if (me < 2 * GROUP_BINS) {
    const uint place = me < GROUP_BINS ? me : me + GROUP_SIZE;
    bits[place] = as_uint(power_of(own[(bin - me + place - GROUP_BINS) & mask])) / GROUP_BINS;
  }
  SYNC_LOCAL();
  if (me < (GROUPS_IN_WORK + 2) * EIGHTHS) {
    uint sum = 0;
    UNROLLED(i, 8) sum += bits[me / EIGHTHS * GROUP_BINS + me % EIGHTHS + i * EIGHTHS];
    eighths[me] = sum;
  }
  SYNC_LOCAL();
  uint largest = 0;
  UNROLLED(near, 3) {
    uint sum = 0;
    UNROLLED(i, EIGHTHS) sum += eighths[(me / GROUP_BINS + near) * EIGHTHS + i];
    largest = max(largest, sum);
  }
  const float level = as_float(largest);
  cells[row_of(w, w.first + row / (2 * INPUTS), row % (2 * INPUTS)) + bin] =
      level < SILENCE ? SILENT_CELL : (uint)min(power * (CELL_GAIN / level), (float)LARGEST_CELL);
}

/// The job's first frame starts at `first_clean`. Each frame has a count, and room for FRAME_PEAKS.
KERNEL(GROUP_SIZE)
fold_cells(Windows w, __global const uchar* cells, uint fold, uint period, __global const uint* shifts, uint pieces,
           uint least, uint first_clean, __global uint* counts, __global FoldPeak* peaks) {
  __local uint best[GROUPS_IN_WORK];
  const uint mask = (1U << w.log_length) - 1, bin = get_global_id(0) & mask, row = get_global_id(0) >> w.log_length;
  const uint me = get_local_id(0), window = w.first + row / 2, falls = row % 2;
  if (me < GROUPS_IN_WORK) best[me] = 0;
  uint sum = 0;
  for (uint piece = 0; piece < pieces; ++piece) {
    const uint at = (falls ? bin + shifts[piece] : bin - shifts[piece]) & mask;
    for (uint input = 0; input < INPUTS; ++input) {
      UNROLLED(chirp, CHIRPS) sum += cells[row_of(w, window - chirp * period - piece, 2 * input + falls) + at];
    }
  }
  const uint rank = sum * GROUP_BINS + GROUP_BINS - 1 - bin % GROUP_BINS;
  SYNC_LOCAL();
  if (sum >= least) atomic_max(&best[me / GROUP_BINS], rank);
  SYNC_LOCAL();
  if (sum >= least && best[me / GROUP_BINS] == rank) {
    const uint frame = (window_end(w, row / 2) - 1 - first_clean) / HOP, place = atomic_inc(&counts[frame]);
    if (place < FRAME_PEAKS) peaks[frame * FRAME_PEAKS + place] = (FoldPeak){window, bin, sum, fold | falls << 16};
  }
}
