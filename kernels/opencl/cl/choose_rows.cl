// The screen's last step, as choose_rows in kernels/host/line_sums.cpp. A work-group takes a span, and appends the rows
// of its chosen lines to `wanted`.

#define LINES ((GRID_TRIALS + LINE_TRIALS - 1) / LINE_TRIALS)

INLINE uint isolated(__global const uint2* scores, uint line) { return line < LINES ? scores[line].y : 0; }

INLINE uint summit(__global const uint2* scores, uint line) {
  const uint own = isolated(scores, line);
  return own >= isolated(scores, line - 1) && own > isolated(scores, line + 1) ? own : 0;
}

INLINE uint strongest_of(__global const uint2* scores, uint line) { return line < LINES ? scores[line].x : 0; }

/// A line's places in the three orders of merit, never equal to another's; 0 where it does not compete.
INLINE ulong3 keys_of(__global const uint2* scores, uint line) {
  const uint strongest = scores[line].x, beside = max(summit(scores, line - 1), summit(scores, line + 1));
  const uint standing = max(summit(scores, line), as_uint(NEIGHBOUR_STANDING * fmin(as_float(beside), FAINT_SCORE)));
  bool is_maximum = true;
  UNROLLED(i, MAXIMUM_REACH) {
    is_maximum &= strongest >= strongest_of(scores, line - i - 1) & strongest > strongest_of(scores, line + i + 1);
  }
  const ulong earliness = LINES - 1 - line, by_strength = strongest ? (ulong)strongest << LINE_BITS | earliness : 0;
  return (ulong3)(by_strength, strongest && standing ? (ulong)standing << LINE_BITS | earliness : 0,
                  is_maximum ? by_strength : 0);
}

#define KEY_BITS (32 + LINE_BITS)

/// From `skipped_at` the summary has a word for each span, which only ever grows.
KERNEL(GROUP_SIZE)
choose_rows(__global const uint2* scores, __global uint2* wanted, __global uint* summary, uint skipped_at) {
  __local uint bright, strongest, first_strongest, strong_summits, counts[KEY_BITS][3];
  const uint me = get_local_id(0), span = get_group_id(0);
  scores += span * GROUPS * GROUP_LINES;
  if (me < KEY_BITS) counts[me][0] = counts[me][1] = counts[me][2] = 0;
  if (me == 0) bright = strongest = strong_summits = 0, first_strongest = LINES - 1;
  SYNC_LOCAL();
  for (uint line = me; line < LINES; line += GROUP_SIZE) {
    if (scores[line].x == 0) continue;
    atomic_inc(&bright);
    atomic_max(&strongest, scores[line].x);
    if (as_float(summit(scores, line)) >= FAINT_SCORE) atomic_inc(&strong_summits);
  }
  SYNC_LOCAL();
  for (uint line = me; line < LINES; line += GROUP_SIZE) {
    if (strongest > 0 && scores[line].x == strongest) atomic_min(&first_strongest, line);
  }
  SYNC_LOCAL();
  const bool is_blurred = as_float(scores[first_strongest].y) < FAINT_SCORE;
  const uint for_strongest = BUDGET / (as_float(strongest) < FAINT_SCORE ? 1 : is_blurred ? 2 : 8);
  const uint for_maxima = min(BUDGET / 8U, BUDGET - for_strongest);
  const uint for_isolated = min(BUDGET - for_strongest - for_maxima, 3 * strong_summits + BUDGET / 4);

  // Bit by bit, the largest keys that more lines exceed or equal than there is room for.
  const bool all_fit = bright <= BUDGET;
  ulong3 too_low = 0;
  uint bit = all_fit ? 1 : KEY_BITS;
  do {
    const ulong3 guess = too_low | 1UL << --bit;
    uint3 count = 0;
    for (uint line = me; line < (all_fit ? 0 : LINES); line += GROUP_SIZE) {
      const ulong3 keys = keys_of(scores, line);
      count += (uint3)(keys.x >= guess.x, keys.y >= guess.y, keys.z >= guess.z);
    }
    if (count.x) atomic_add(&counts[bit][0], count.x);
    if (count.y) atomic_add(&counts[bit][1], count.y);
    if (count.z) atomic_add(&counts[bit][2], count.z);
    SYNC_LOCAL();
    if (counts[bit][0] > for_strongest) too_low.x = guess.x;
    if (counts[bit][1] > for_isolated) too_low.y = guess.y;
    if (counts[bit][2] > for_maxima) too_low.z = guess.z;
  } while (bit > 0);

  for (uint line = me; line < LINES; line += GROUP_SIZE) {
    if (scores[line].x == 0) continue;
    const ulong3 keys = keys_of(scores, line);
    const uint first = line * LINE_TRIALS, trials = min(GRID_TRIALS - first, (uint)LINE_TRIALS);
    if (all(keys <= too_low)) {
      atomic_add(summary + skipped_at + span, GRID_RUNS * trials);
      continue;
    }
    __global uint2* rows = wanted + 1 + atomic_add((__global uint*)wanted, GRID_RUNS * trials);
    for (uint i = 0; i < GRID_RUNS * trials; ++i)
      rows[i] = (uint2)(span, i / trials * GRID_TRIALS + first + i % trials);
  }
}
