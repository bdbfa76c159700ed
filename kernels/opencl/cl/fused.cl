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
  const uint source = 0, term = 0, wanted = get_group_id(0) * LANES + my_lane();
  const uint factor = min(wanted, batch.factors - 1);
  float2 v[POINTS];
  load(v, WALK(0), 0);
  transform(v, memory, my_thread(), false);
  __global float2* bins = results + (size_t)(batch.first_row + factor) * LENGTH + my_thread();
  if (factor == wanted) UNROLLED(i, POINTS) bins[i * THREADS] = v[i];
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

KERNEL(GROUP_SIZE) fused(VARIANT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  __local uint lane_passes[LANES];
  const uint t = my_thread(), source = get_group_id(1), wanted = get_group_id(0) * LANES + my_lane();
  const uint factor = min(wanted, batch.factors - 1);
  if (t == 0) lane_passes[my_lane()] = 0;

  float powers[OWN_CELLS];
  UNROLLED(i, OWN_CELLS) powers[i] = 0;
  uint term = 0;
  do {
    float2 v[POINTS];
    load(v, WALK(0), 0);
    transform(v, memory, t, !ONE_TERM);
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
    // The second term is 0, but the compiler cannot know. Otherwise it keeps the first transform's twiddles for the
    // second, and spills them.
    transform(v, memory, t + batch.parity / 2, true);
    const float2 base = phasor(t * (-2 * M_PI_F / LENGTH));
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
  if (factor == wanted && (passes || batch.keep_rows)) {
    const uint row = source * batch.factors + factor;
    __global float* cells = results + (size_t)(batch.first_row + row) * CELLS + t;
    UNROLLED(i, OWN_CELLS) if (HAS_CELL(t, i)) cells[i * THREADS] = powers[i];
    if (passes && t == 0) list_row(row_list, batch.parity, row);
  }
}

#endif
