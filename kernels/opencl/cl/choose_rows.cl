// The screen's last step, as choose_rows in kernels/host/line_sums.cpp. A work-group takes a span, and appends the rows
// of its chosen lines to `wanted`.

#define LINES ((GRID_TRIALS + LINE_TRIALS - 1) / LINE_TRIALS)

INLINE uint isolated(__global const uint2* scores, uint line) { return line < LINES ? scores[line].y : 0; }

INLINE uint summit(__global const uint2* scores, uint line) {
  const uint own = isolated(scores, line);
  return own >= isolated(scores, line - 1) && own > isolated(scores, line + 1) ? own : 0;
}

/// A line's places in the two orders of merit, never equal to another's; 0 where it does not compete.
INLINE ulong2 keys_of(__global const uint2* scores, uint line) {
  const uint strongest = scores[line].x, beside = max(summit(scores, line - 1), summit(scores, line + 1));
  const uint standing = max(summit(scores, line), as_uint(NEIGHBOUR_STANDING * fmin(as_float(beside), FAINT_SCORE)));
  const ulong earliness = LINES - 1 - line;
  return (ulong2)(strongest ? (ulong)strongest << LINE_BITS | earliness : 0,
                  strongest && standing ? (ulong)standing << LINE_BITS | earliness : 0);
}

#define KEY_BITS (32 + LINE_BITS)

/// The word `skipped_at` of the summary only ever grows.
KERNEL(GROUP_SIZE)
choose_rows(__global const uint2* scores, __global uint2* wanted, __global uint* summary, uint skipped_at) {
  __local uint bright, strongest, strong_summits, counts[KEY_BITS][2];
  const uint me = get_local_id(0), span = get_group_id(0);
  scores += span * GROUPS * GROUP_LINES;
  if (me < KEY_BITS) counts[me][0] = counts[me][1] = 0;
  if (me == 0) bright = strongest = strong_summits = 0;
  SYNC_LOCAL();
  for (uint line = me; line < LINES; line += GROUP_SIZE) {
    if (scores[line].x == 0) continue;
    atomic_inc(&bright);
    atomic_max(&strongest, scores[line].x);
    if (as_float(summit(scores, line)) >= FAINT_SCORE) atomic_inc(&strong_summits);
  }
  SYNC_LOCAL();
  const uint for_strongest = as_float(strongest) < FAINT_SCORE ? BUDGET : BUDGET / 8;
  const uint for_isolated = min(BUDGET - for_strongest, 3 * strong_summits + BUDGET / 4);

  // Bit by bit, the largest keys that more lines exceed or equal than there is room for.
  const bool all_fit = bright <= BUDGET;
  ulong2 too_low = 0;
  uint bit = all_fit ? 1 : KEY_BITS;
  do {
    const ulong2 guess = too_low | 1UL << --bit;
    uint2 count = 0;
    for (uint line = me; line < (all_fit ? 0 : LINES); line += GROUP_SIZE) {
      const ulong2 keys = keys_of(scores, line);
      count += (uint2)(keys.x >= guess.x, keys.y >= guess.y);
    }
    if (count.x) atomic_add(&counts[bit][0], count.x);
    if (count.y) atomic_add(&counts[bit][1], count.y);
    SYNC_LOCAL();
    if (counts[bit][0] > for_strongest) too_low.x = guess.x;
    if (counts[bit][1] > for_isolated) too_low.y = guess.y;
  } while (bit > 0);

  for (uint line = me; line < LINES; line += GROUP_SIZE) {
    if (scores[line].x == 0) continue;
    const ulong2 keys = keys_of(scores, line);
    const uint first = line * LINE_TRIALS, trials = min(GRID_TRIALS - first, (uint)LINE_TRIALS);
    if (keys.x <= too_low.x && keys.y <= too_low.y) {
      atomic_add(summary + skipped_at, GRID_RUNS * trials);
      continue;
    }
    __global uint2* rows = wanted + 1 + atomic_add((__global uint*)wanted, GRID_RUNS * trials);
    for (uint i = 0; i < GRID_RUNS * trials; ++i)
      rows[i] = (uint2)(span, i / trials * GRID_TRIALS + first + i % trials);
  }
}
