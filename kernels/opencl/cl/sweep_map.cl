// The map of kernels/operations/sweep_map.hpp, around the library's transforms. A plane is one input of one frame, and
// a row is one sweep of a plane:
//
//   ring -cut_sweeps-> [row][LENGTH] -pick_bins-> [row][PICKED] -transpose_sweeps-> [plane][column][sweep]
//        -detect_map-> [frame][column][bin] -find_map_peaks->

#define CELLS (COLUMNS * SWEEPS)
#define REFERENCES (REFERENCE_COLUMNS * REFERENCE_BINS)
#define PIECES(count, size) (((count) + (size)-1) / (size))

typedef struct {
  uint frame, column, bin;
  float power, column_before, column_after, bin_before, bin_after, reference, in_column, in_bin;
} MapPeak;

/// In 2^-32 of a sample, from the start of its frame. `lead` is that of the job's first.
INLINE ulong start_of_row(ulong lead, uint row) {
  return (lead + row / (INPUTS * SWEEPS) * (ulong)SLIP) % PERIOD + row % SWEEPS * (ulong)PERIOD;
}

KERNEL(GROUP_SIZE)
cut_sweeps(__global const float2* ring, uint mask, uint first_sample, ulong lead, __global const float* taper,
           __global float2* sweeps) {
  const uint pieces = PIECES(LENGTH, POINTS_PER_GROUP), row = get_group_id(0) / pieces;
  const uint begin = get_group_id(0) % pieces * POINTS_PER_GROUP;
  const ulong start = start_of_row(lead, row);
  const uint first = first_sample + row / (INPUTS * SWEEPS) * (uint)HOP + (uint)((start + 0xFFFFFFFFUL) >> 32);
  const float late = (uint)-start * 0x1p-32f;
  ring += row / SWEEPS % INPUTS * ((size_t)mask + 1);
  for (uint n = begin + get_local_id(0); n < min(begin + POINTS_PER_GROUP, (uint)LENGTH); n += GROUP_SIZE) {
    float2 x = 0;
    if (n < SAMPLES) x = ring[(first + n) & mask] * (TAPERS ? mix(taper[n], taper[n + 1], late) : 1.0f);
    sweeps[(size_t)row * LENGTH + n] = x;
  }
}

KERNEL(GROUP_SIZE)
pick_bins(__global const float2* bins, ulong lead, ulong shift, __global const float2* response,
          __global float2* picked) {
  const uint pieces = PIECES(PICKED, POINTS_PER_GROUP), row = get_group_id(0) / pieces;
  const uint begin = get_group_id(0) % pieces * POINTS_PER_GROUP;
  const ulong step = (-start_of_row(lead, row) << 32) / LENGTH;
  for (uint j = begin + get_local_id(0); j < min(begin + POINTS_PER_GROUP, (uint)PICKED); j += GROUP_SIZE) {
    const int k = FIRST_BIN + (int)j;
    const float2 x = times(bins[(size_t)row * LENGTH + (FIRST_BIN % LENGTH + LENGTH + j) % LENGTH],
                           unwind(((long)k * step + row % SWEEPS * shift) >> 32));
    picked[(size_t)row * PICKED + j] = FILTERS ? times(x, response[j]) : x;
  }
}

/// One missing sample has made all of its row NaN.
INLINE bool is_whole(__global const float2* picked, uint frame, uint sweep) {
  bool whole = true;
  for (uint input = 0; input < INPUTS; ++input)
    whole &= !isnan(picked[(((size_t)frame * INPUTS + input) * SWEEPS + sweep) * PICKED].x);
  return whole;
}

/// A work-group finds one frame's run, and gives each sweep outside it a weight of 0. It also clears the count of
/// peaks.
KERNEL(GROUP_SIZE)
weigh_sweeps(__global const float2* picked, __global float* weights, __global uint* summary) {
  __local uint whole, first, count;
  const uint frame = get_group_id(0), me = get_local_id(0);
  if (me == 0) whole = 0;
  SYNC_LOCAL();
  for (uint sweep = me; sweep < SWEEPS; sweep += GROUP_SIZE) {
    if (is_whole(picked, frame, sweep)) atomic_inc(&whole);
  }
  SYNC_LOCAL();
  if (me == 0) {
    uint best_first = 0, best = whole == SWEEPS ? SWEEPS : 0;
    for (uint sweep = 0, unbroken = 0; sweep < SWEEPS && best < whole; ++sweep) {
      unbroken = is_whole(picked, frame, sweep) ? unbroken + 1 : 0;
      if (unbroken > best) best = unbroken, best_first = sweep + 1 - unbroken;
    }
    if (frame == 0) summary[0] = 0;
    summary[1 + 3 * frame] = whole;
    summary[2 + 3 * frame] = first = best_first;
    summary[3 + 3 * frame] = count = best < LEAST_RUN ? 0 : best;
  }
  SYNC_LOCAL();
  for (uint sweep = me; sweep < SWEEPS; sweep += GROUP_SIZE) {
    const float x = (sweep - first + 0.5f) / count - 0.5f;
    const float weight = (WINDOW_0 + WINDOW_1 * cospi(2 * x) + WINDOW_2 * cospi(4 * x)) * rsqrt((float)count);
    weights[(size_t)frame * SWEEPS + sweep] = sweep - first < count ? weight : 0;
  }
}

/// A work-group turns one tile over in local memory, so that it both reads and writes whole lines.
KERNEL(GROUP_SIZE)
transpose_sweeps(__global const float2* picked, __global const float* weights, __global float2* series) {
  __local float2 tile[TILE][TILE + 1];
  const uint across = PIECES(COLUMNS, TILE), down = PIECES(SWEEPS, TILE), id = get_group_id(0);
  const uint first_column = id % across * TILE, first_sweep = id / across % down * TILE;
  const size_t plane = id / across / down;
  const uint x = get_local_id(0) % TILE;
  for (uint y = get_local_id(0) / TILE; y < TILE; y += GROUP_SIZE / TILE) {
    const uint sweep = first_sweep + y, column = first_column + x;
    const float weight = sweep < SWEEPS && column < COLUMNS ? weights[plane / INPUTS * SWEEPS + sweep] : 0;
    float2 value = 0;
    if (weight != 0) value = weight * picked[(plane * SWEEPS + sweep) * PICKED + column];
    tile[y][x] = value;
  }
  SYNC_LOCAL();
  for (uint y = get_local_id(0) / TILE; y < TILE; y += GROUP_SIZE / TILE) {
    const uint sweep = first_sweep + x, column = first_column + y;
    if (sweep < SWEEPS && column < COLUMNS) series[(plane * COLUMNS + column) * SWEEPS + sweep] = tile[x][y];
  }
}

/// A work-group takes one column of one plane, whose values are already weighted.
KERNEL(GROUP_SIZE)
remove_means(__global const float* weights, __global float2* series) {
  __local float2 partial_sums[GROUP_SIZE], partial_weights[GROUP_SIZE], mean;
  series += (size_t)get_group_id(0) * SWEEPS;
  weights += (size_t)(get_group_id(0) / (INPUTS * COLUMNS)) * SWEEPS;
  float2 sum = 0, weight = 0;
  for (uint i = get_local_id(0); i < SWEEPS; i += GROUP_SIZE) sum += series[i], weight += weights[i];
  sum = team_sum(sum, GROUP_SIZE, partial_sums);
  weight = team_sum(weight, GROUP_SIZE, partial_weights);
  if (get_local_id(0) == 0) mean = sum / fmax(weight.x, FLT_MIN);
  SYNC_LOCAL();
  for (uint i = get_local_id(0); i < SWEEPS; i += GROUP_SIZE) series[i] -= weights[i] * mean;
}

KERNEL(GROUP_SIZE)
detect_map(__global const float2* bins, __global float* maps) {
  const uint pieces = PIECES(CELLS, GROUP_SIZE), cell = get_group_id(0) % pieces * GROUP_SIZE + get_local_id(0);
  const size_t frame = get_group_id(0) / pieces;
  if (cell >= CELLS) return;
  float sum = 0;
  for (uint input = 0; input < INPUTS; ++input) sum += power_of(bins[(frame * INPUTS + input) * CELLS + cell]);
  maps[frame * CELLS + cell] = sum;
}

INLINE uint column_near(uint column, uint i, uint count) {
  const uint room_after = min((COLUMNS - 1 - column) / COLUMN_STRIDE, count - count / 2);
  const uint before = min(column / COLUMN_STRIDE, count - room_after);
  return column + (i + (i >= before) - before) * COLUMN_STRIDE;
}

INLINE uint bin_near(uint bin, uint i) {
  const uint apart = (i / 2 + 1) * BIN_STRIDE;
  return (bin + (i % 2 == 0 ? apart : SWEEPS - apart)) % SWEEPS;
}

/// The lower median is the highest cell that has no more than this many under it.
#define UNDER_MEDIAN(count) (((count)-1) / 2)

INLINE float median_of_line(const float* cells, uint count) {
  float median = 0;
  for (uint i = 0; i < count; ++i) {
    uint under = 0;
    for (uint j = 0; j < count; ++j) under += cells[j] < cells[i];
    if (under <= UNDER_MEDIAN(count)) median = fmax(median, cells[i]);
  }
  return median;
}

#define AT(column, bin) map[(column)*SWEEPS + (bin)]

INLINE void keep_if_peak(__global const float* map, uint frame, uint column, uint bin, float reference,
                         __global uint* count, __global MapPeak* peaks) {
  const uint below = (bin + SWEEPS - 1) % SWEEPS, above = (bin + 1) % SWEEPS;
  const float power = AT(column, bin);
  const float before = fmax(fmax(AT(column - 1, below), AT(column - 1, bin)), AT(column - 1, above));
  const float after = fmax(fmax(AT(column + 1, below), AT(column + 1, bin)), AT(column + 1, above));
  if (power > fmax(before, AT(column, below)) && power >= fmax(after, AT(column, above))) {
    __global MapPeak* peak = peaks + atomic_inc(count);
    peak->frame = frame, peak->column = column, peak->bin = bin, peak->power = power, peak->reference = reference;
    peak->column_before = AT(column - 1, bin), peak->column_after = AT(column + 1, bin);
    peak->bin_before = AT(column, below), peak->bin_after = AT(column, above);
    float cells[LINE_CELLS];
    for (uint i = 0; i < CELLS_IN_COLUMN; ++i) cells[i] = AT(column, bin_near(bin, i));
    peak->in_column = median_of_line(cells, CELLS_IN_COLUMN);
    for (uint i = 0; i < CELLS_IN_BIN; ++i) cells[i] = AT(column_near(column, i, CELLS_IN_BIN), bin);
    peak->in_bin = median_of_line(cells, CELLS_IN_BIN);
  }
}

/// A work-group takes one column, and a work-item one of its reference cells. Counting those that the column's highest
/// cell beats spares nearly every column its median. Powers are not negative, so their bits order as they do.
KERNEL(GROUP_SIZE)
find_map_peaks(__global const float* maps, float threshold, __global uint* summary, __global MapPeak* peaks) {
  __local float references[REFERENCES];
  __local uint largest, beaten, median;
  const uint frame = get_group_id(0) / COLUMNS, column = get_group_id(0) % COLUMNS, me = get_local_id(0);
  __global const float* map = maps + (size_t)frame * CELLS;
  if (me == 0) largest = 0, beaten = 0, median = as_uint(FLT_MIN);
  float highest = 0, mine = 0;
  for (uint bin = me; bin < SWEEPS; bin += GROUP_SIZE) highest = fmax(highest, AT(column, bin));
  if (me < REFERENCES) {
    references[me] = mine = AT(column_near(column, me / REFERENCE_BINS, REFERENCE_COLUMNS),
                               (me % REFERENCE_BINS + 1) * SWEEPS / (REFERENCE_BINS + 1));
  }
  SYNC_LOCAL();
  if (me < SWEEPS) atomic_max(&largest, as_uint(highest));
  SYNC_LOCAL();
  if (me < REFERENCES && mine * threshold < as_float(largest)) atomic_inc(&beaten);
  SYNC_LOCAL();
  const bool may_have_peaks = 2 * beaten >= REFERENCES && column > 0 && column + 1 < COLUMNS;
  if (may_have_peaks && me < REFERENCES) {
    uint under = 0;
    for (uint i = 0; i < REFERENCES; ++i) under += references[i] < mine;
    if (under <= UNDER_MEDIAN(REFERENCES)) atomic_max(&median, as_uint(mine));
  }
  SYNC_LOCAL();
  for (uint bin = me; bin < (may_have_peaks ? SWEEPS : 0); bin += GROUP_SIZE) {
    if (AT(column, bin) > as_float(median) * threshold)
      keep_if_peak(map, frame, column, bin, as_float(median), summary, peaks);
  }
}
