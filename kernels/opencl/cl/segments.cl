// The screen's first step: the spectra of a frame's segments, at the coarse trial of each group. An item is one group
// of one span, and a piece one segment of an item. The spectra go to device memory as either
//
//   powers   [piece][bin]         weighted and summed over polarisations, in the upper 16 bits of a float
//   values   [piece][term][bin]   complex, with KEEPS_PHASES

#if KEEPS_PHASES
typedef float2 Spectrum;
#else
typedef ushort Spectrum;
#endif

/// Mirrors Screener::Items.
typedef struct {
  uint first, count, channels;
} Items;

#define TERMS(items) (ONE_TERM ? 1 : (items).channels)

#define SEGMENT_PARAMETERS                                                                                         \
  Items items, __global const float2 *restrict frames, __global const Entry *restrict table,                       \
      __global const float *restrict window, __global Spectrum *restrict spectra, __global uint2 *restrict scores, \
      __global uint2 *restrict wanted

/// The piece's points from `first` on, `stride` apart.
INLINE Walk walk_segment(Items items, __global const float2* frames, __global const Entry* table,
                         __global const float* window, uint piece, uint term, uint first, uint stride) {
  const uint item = items.first + piece / SEGMENTS;
  const Batch batch = {.channels = items.channels, .integrate = 1};
  return start_walk(batch, frames, table, window, item / GROUPS, FIRST_FACTOR + item % GROUPS * FACTOR_STRIDE, term,
                    piece % SEGMENTS * SEGMENT_POINTS + first, stride);
}

/// The walk's next point, which is number `at` of its piece; zeros pad the segment and the frame.
INLINE float2 next_of_segment(Walk* walk, uint piece, uint at) {
  const uint n = piece % SEGMENTS * SEGMENT_POINTS + at;
  const bool is_whole = SEGMENTS * SEGMENT_POINTS == LENGTH && 2 * SEGMENT_POINTS == SPECTRUM_LENGTH;
  const uint inside = is_whole ? n : min(n, LENGTH - 1U);
  const float2 x = next_point(walk, EVEN_FIRST ? inside % 2 * (LENGTH / 2) + inside / 2 : inside);
  return is_whole || (at < SEGMENT_POINTS && n < LENGTH) ? x : (float2)(0);
}

/// The later steps only ever add to these, and clearing them here saves a launch. One work-item of each piece calls it.
INLINE void clear_scores(Items items, uint piece, __global uint2* scores, __global uint2* wanted) {
  if (items.first + piece == 0) wanted[0] = 0;
  for (uint line = piece % SEGMENTS; line < GROUP_LINES; line += SEGMENTS) {
    scores[(items.first + piece / SEGMENTS) * GROUP_LINES + line] = 0;
  }
}

#ifdef LOG_POINTS

KERNEL(GROUP_SIZE) transform_segments(SEGMENT_PARAMETERS) {
  __local float2 memory[LOCAL_BYTES / sizeof(float2)];
  const uint t = my_thread(), own = get_group_id(0) * LANES + my_lane(), piece = min(own, items.count * SEGMENTS - 1);
  float powers[POINTS];
  UNROLLED(i, POINTS) powers[i] = 0;
  uint term = 0;
  do {
    Walk walk = walk_segment(items, frames, table, window, piece, term, t, THREADS);
    float2 v[POINTS];
    // Adding -0 costs nothing, unlike adding 0.
    UNROLLED(i, POINTS) v[i] = i * THREADS < SEGMENT_POINTS ? next_of_segment(&walk, piece, t + i * THREADS) : -0.0f;
    transform(v, memory, t, !ONE_TERM);
#if KEEPS_PHASES
    __global float2* values = spectra + (size_t)(piece * TERMS(items) + term) * SPECTRUM_LENGTH + t;
    if (piece == own) UNROLLED(i, POINTS) values[i * THREADS] = v[i];
#else
    UNROLLED(i, POINTS) powers[i] = ONE_TERM ? power_of(v[i]) : powers[i] + power_of(v[i]);
#endif
  } while (++term < TERMS(items));

  if (piece != own) return;
#if !KEEPS_PHASES
  // Cutting the lower bits off takes about this much from a power, on average.
  const float weight = kWeights[piece % SEGMENTS] * 1.00282f;
  __global ushort* bins = spectra + (size_t)piece * SPECTRUM_LENGTH + t;
  UNROLLED(i, POINTS) bins[i * THREADS] = as_uint(powers[i] * weight) >> 16;
#endif
  if (t == 0) clear_scores(items, piece, scores, wanted);
}

#elif KEEPS_PHASES

/// For segments that do not fit on chip, which another kernel then transforms. Their upper halves stay 0.
KERNEL(GROUP_SIZE) cut_segments(SEGMENT_PARAMETERS) {
  const uint piece = get_group_id(1) / TERMS(items),
             first = get_group_id(0) * GROUP_SIZE * CUT_POINTS + get_local_id(0);
  Walk walk = walk_segment(items, frames, table, window, piece, get_group_id(1) % TERMS(items), first, GROUP_SIZE);
  __global float2* points = spectra + get_group_id(1) * SPECTRUM_LENGTH;
  UNROLLED(i, CUT_POINTS) {
    const uint at = first + i * GROUP_SIZE;
    const float2 x = next_of_segment(&walk, piece, min(at, SEGMENT_POINTS - 1U));
    if (at < SEGMENT_POINTS) points[at] = x;
  }
  if (first == 0 && get_group_id(1) % TERMS(items) == 0) clear_scores(items, piece, scores, wanted);
}

#endif
