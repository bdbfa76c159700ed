// The first step of every variant: a frame's points times the trial's factor. FACTOR says what the factor is, and what
// `table` holds. Filters arrive conjugated, so that a forward transform gives the powers of their inverse one.

#define FACTOR_PLAIN 0        // No factor, and complex results. The factor's index picks a frame.
#define FACTOR_QUADRATIC 1    // [factor] rates, in 2^-64 turn per sample squared; if SHIFTED, [factor][rate, shift]
#define FACTOR_PHASE_STEPS 2  // [point] what one factor adds to the phase, in 2^-32 turn
#define FACTOR_PHASE_LIST 3   // [point], then [factor]: fixed-point numbers whose product is the phase
#define FACTOR_RESPONSES 4    // [factor][point]

#if FACTOR == FACTOR_PHASE_STEPS
typedef uint Entry;
#elif FACTOR == FACTOR_RESPONSES
typedef float2 Entry;
#else
typedef long Entry;
#endif

#if FACTOR == FACTOR_PLAIN
typedef float2 Result;
#else
typedef float Result;
#endif

/// Mirrors `launch` in kernel_variant.cpp.
#define VARIANT_PARAMETERS                                                                                           \
  Batch batch, __global const float2 *restrict frames, __global const Entry *restrict table,                         \
      __global const float *restrict window, __global const float *restrict thresholds,                              \
      __global Result *restrict results, __global RowList *restrict row_list, __global const uint2 *restrict wanted, \
      __global float2 *restrict work

/// What the search of one row needs of them. Oclgrind cannot run an inlined function with `restrict` parameters.
#define ROW_PARAMETERS                                                                                   \
  Batch batch, __global const float2 *frames, __global const Entry *table, __global const float *window, \
      __global const float *thresholds, __global Result *results, __global RowList *row_list
#define ROW_ARGUMENTS batch, frames, table, window, thresholds, results, row_list

/// How many transforms a row sums.
INLINE uint terms_of(Batch batch) { return ONE_TERM ? 1 : batch.integrate * batch.channels; }

/// The rows of a launch, and the source and factor of each. With LISTED they come from `wanted`.
INLINE uint rows_of(Batch batch, __global const uint2* wanted) {
  return LISTED ? rows_on_list(wanted, batch.first_listed, batch.factors) : batch.sources * batch.factors;
}
INLINE uint2 row_at(Batch batch, __global const uint2* wanted, uint row) {
  return LISTED ? wanted[1 + batch.first_listed + row] : (uint2)(row / batch.factors, row % batch.factors);
}

/// A work-item's way through the points of one transform, at a constant stride.
typedef struct {
  __global const float2* frame;
  __global const Entry* table;
  __global const float* window;
  uint factor;
  /// A chirp's phase, with its first and second differences.
  uint phase, step, curve;
  long multiplier;
} Walk;

INLINE Walk start_walk(Batch batch, __global const float2* frames, __global const Entry* table,
                       __global const float* window, uint source, uint factor, uint term, uint first, uint stride) {
  Walk walk;
  walk.factor = batch.first_factor + factor;
  const size_t frame = FACTOR == FACTOR_PLAIN ? walk.factor : (batch.first_source + source) * terms_of(batch) + term;
  walk.frame = frames + frame * LENGTH;
  walk.table = table + (FACTOR == FACTOR_RESPONSES ? (size_t)walk.factor * LENGTH : 0);
  walk.window = window;
#if FACTOR == FACTOR_QUADRATIC
  const long span = ONE_TERM ? LENGTH : (long)(batch.integrate - 1) * batch.hop + LENGTH;
  const ulong time = (ONE_TERM ? 0 : (long)(term / batch.channels) * batch.hop) + first - span / 2;
  const ulong rate = table[SHIFTED ? 2 * walk.factor : walk.factor];
  const ulong shift = SHIFTED ? table[2 * walk.factor + 1] : 0;
  walk.phase = (rate * time * time + shift * first) >> 32;
  walk.step = (rate * stride * (2 * time + stride) + shift * stride + 0x80000000UL) >> 32;
  walk.curve = (rate * stride * stride * 2 + 0x80000000UL) >> 32;
#elif FACTOR == FACTOR_PHASE_LIST
  walk.multiplier = table[LENGTH + walk.factor];
#endif
  return walk;
}

/// The walk's next point, which is stored at `at`.
INLINE float2 next_point(Walk* walk, size_t at) {
  float2 x = walk->frame[at];
#if FACTOR == FACTOR_QUADRATIC
  if (WINDOWED) x *= walk->window[at];
  x = times(x, unwind(walk->phase));
  walk->phase += walk->step;
  walk->step += walk->curve;
#elif FACTOR == FACTOR_PHASE_STEPS
  x = times(x, unwind(walk->table[at] * walk->factor));
#elif FACTOR == FACTOR_PHASE_LIST
  x = times(x, unwind((uint)mul_hi(walk->table[at], walk->multiplier)));
#elif FACTOR == FACTOR_RESPONSES
  x = times(conjugate(x), walk->table[at]);
#endif
  return x;
}
