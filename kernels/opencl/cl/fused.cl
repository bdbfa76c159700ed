// The fused variant: each lane of a work-group takes a row from its frames to the boxcar test, and writes it out
// only if it is above threshold.
//
// With FOLDS = 2 the frame is twice as long as the transform. The even points are transformed and put aside, STASHED
// of each work-item's in local memory and the others in registers; then come the odd points, and one last butterfly.
//
//   memory:   | tile | stash |      while transforming
//             | row          |      while testing: [chunk][CHUNK cells and their sum][lane]

/// Work-item t ends with the cells t + THREADS i.
#define OWN_CELLS ((CELLS + THREADS - 1) / THREADS)
#define HAS_CELL(t, i) (((i) + 1) * THREADS <= CELLS || (t) + (i)*THREADS < CELLS)

/// Loads the points fold + FOLDS (t + THREADS i).
INLINE void load(float2* v, Walk walk, uint fold) {
  const size_t first = EVEN_FIRST ? fold * (LENGTH / FOLDS) + my_thread() : fold + FOLDS * my_thread();
  UNROLLED(i, POINTS) v[i] = next_point(&walk, first + i * THREADS * (EVEN_FIRST ? 1 : FOLDS));
}

#define WALK(fold) \
  start_walk(batch, frames, table, window, source, factor, term, fold + FOLDS * my_thread(), FOLDS * THREADS)

#if FACTOR == FACTOR_PLAIN

KERNEL(GROUP_SIZE) fused(VARIANT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  const uint source = 0, term = 0, own = get_group_id(0) * LANES + my_lane();
  const uint factor = min(own, batch.factors - 1);
  float2 v[POINTS];
  load(v, WALK(0), 0);
  transform(v, memory, my_thread(), false);
  __global float2* bins = results + (size_t)(batch.first_row + factor) * LENGTH + my_thread();
  if (factor == own) UNROLLED(i, POINTS) bins[i * THREADS] = v[i];
}

#else

/// Whether any of this work-item's share of the windows is above threshold.
INLINE bool any_boxcar_passes(const float* powers, __local float* memory, __global const float* thresholds) {
  const uint t = my_thread();
#if WIDTH_LEVELS == 1
  float largest = 0;
  UNROLLED(i, OWN_CELLS) largest = fmax(largest, HAS_CELL(t, i) ? powers[i] : 0);
  return largest >= thresholds[0];
#else
  __local float* row = memory + my_lane();
  SYNC_LOCAL();
  UNROLLED(i, OWN_CELLS + (CHUNK / 2 + THREADS - 1) / THREADS) {
    const uint cell = t + i * THREADS, chunk = THREADS < CHUNK ? i * THREADS / CHUNK : t / CHUNK + i * THREADS / CHUNK;
    const float power = i < OWN_CELLS && HAS_CELL(t, i) ? powers[min(i, OWN_CELLS - 1)] : 0;
    if (HAS_CELL(t, i) || cell < CELLS + CHUNK / 2) row[(cell + chunk) * LANES] = power;
  }
  return local_row_passes(row, t, thresholds);
#endif
}

INLINE void add_power(float* powers, int i, float2 z) {
  if (i < OWN_CELLS) powers[i] = ONE_TERM ? power_of(z) : powers[i] + power_of(z);
}

/// The whole group calls this. A lane whose row is not `its_own` only repeats another's. `zero` is 0, but the compiler
/// must not know, or it keeps the twiddles from one transform for the next and spills them.
INLINE void search_row(ROW_PARAMETERS, uint source, uint factor, uint row, bool its_own, uint zero,
                       __local float2* memory, __local uint* lane_passes) {
  const uint t = my_thread();
  if (t == 0) lane_passes[my_lane()] = 0;

  float powers[OWN_CELLS];
  UNROLLED(i, OWN_CELLS) powers[i] = 0;
  uint term = 0;
  do {
    float2 v[POINTS];
    load(v, WALK(0), 0);
    transform(v, memory, LISTED ? t + 2 * zero : t, !ONE_TERM);
#if FOLDS == 1
    UNROLLED(i, POINTS) add_power(powers, i, v[i]);
#else
    __local float2* stash = memory + POINTS * LINE + t;
    float2 held[POINTS];
    UNROLLED(i, POINTS) {
      if (i < STASHED) stash[i * THREADS] = v[i];
      held[i] = v[i];
    }
    load(v, WALK(1), 1);
    transform(v, memory, t + zero, true);
    const float2 base = phasor((LISTED ? t + zero : t) * (-2 * M_PI_F / LENGTH));
    UNROLLED(i, POINTS) {
      float2 even = i < STASHED ? stash[i * THREADS] : held[i];
      butterfly(&even, v + i, turned(base, i * 32 / POINTS));
      add_power(powers, i, even);
      add_power(powers, i + POINTS, v[i]);
    }
#endif
  } while (++term < terms_of(batch));

  if (any_boxcar_passes(powers, (__local float*)memory, thresholds)) atomic_or(&lane_passes[my_lane()], 1);
  SYNC_LOCAL();
  const bool passes = lane_passes[my_lane()];
  if (its_own && (passes || batch.keep_rows)) {
    __global float* cells = results + (size_t)(batch.first_row + row) * CELLS + t;
    UNROLLED(i, OWN_CELLS) if (HAS_CELL(t, i)) cells[i * THREADS] = powers[i];
    if (passes && t == 0) list_row(row_list, batch.parity, row);
  }
}

KERNEL(GROUP_SIZE) fused(VARIANT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  __local uint lane_passes[LANES];
#if LISTED
  const uint rows = rows_of(batch, wanted);
  for (uint first = get_group_id(0) * LANES; first < rows; first += get_num_groups(0) * LANES) {
    const uint own = first + my_lane();
    const uint2 which = row_at(batch, wanted, min(own, rows - 1));
    search_row(ROW_ARGUMENTS, which.x, which.y, own, own < rows, which.y >> 31, memory, lane_passes);
    SYNC_LOCAL();
  }
#else
  const uint source = get_group_id(1), own = get_group_id(0) * LANES + my_lane(), factor = min(own, batch.factors - 1);
  search_row(ROW_ARGUMENTS, source, factor, source * batch.factors + factor, factor == own, batch.parity / 2, memory,
             lane_passes);
#endif
}

#endif
