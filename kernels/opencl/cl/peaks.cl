// The peak rule of kernels/host/peak_finder.hpp, for the rows that any kernel variant has listed as above threshold. A
// work-group takes one row at a time. Each work-item keeps the best of its own summits, and the group then picks among
// them.

/// These mirror Peak in backend.hpp, Boxcar in operations/peaks.hpp and the structures of peak_search.cpp.
typedef struct {
  uint span, trial, cell, width;
  float sum, reference_before, reference_after;
  uint maximum_cell;
  float maximum, maximum_before, maximum_after, centroid, background;
} Peak;

typedef struct {
  uint width;
  float threshold, quiet_reference;
} Boxcar;

typedef struct {
  uint cells, circular, boxcars, row_peaks, powers_per_cell, trials, measures_backgrounds;
  /// Of the launch's first row, or where its rows start in the list of those wanted.
  uint first_span, first_trial, first_listed;
  uint parity;
  /// Where the bank's counts and first peaks lie in the summary, in words; how many fit; and the count before this job.
  uint count_at, overflowed_at, first_peaks_at, first_peaks, peaks_before;
} PeakJob;

typedef struct {
  __global const float* cells;
  /// The sums of aligned pairs of cells, then of pairs of those, and so on.
  __global float* blocks;
  __global const Boxcar* boxcars;
  PeakJob job;
} Row;

/// The windows of one width, which start at every step.
typedef struct {
  Boxcar boxcar;
  __global const float* steps;
  int step, count;
} Windows;

INLINE __global const float* block_sums(const Row* row, uint size) {
  return size == 1 ? row->cells : row->blocks + (row->job.cells - (row->job.cells >> (30 - clz(size))));
}

INLINE Windows windows_of(const Row* row, uint boxcar) {
  Windows windows;
  windows.boxcar = row->boxcars[boxcar];
  windows.step = max(1U, windows.boxcar.width / 2);
  windows.steps = block_sums(row, windows.step);
  windows.count = row->job.cells >> (31 - clz(windows.step));
  return windows;
}

/// 0 beyond the ends of values that do not wrap.
INLINE float value_at(__global const float* values, int count, int i, bool wraps) {
  const int wrapped = i < 0 ? i + count : i < count ? i : i - count;
  return values[clamp(wrapped, 0, count - 1)] * (wraps | wrapped == i);
}

/// 0 for a window that does not fit.
INLINE float window_sum(const Row* row, const Windows* windows, int window) {
  if (windows->boxcar.width == 1) return value_at(windows->steps, windows->count, window, row->job.circular);
  return window >= 0 && window + 1 < windows->count ? windows->steps[window] + windows->steps[window + 1] : 0;
}

static float window_score(float sum, float powers) {
  const float excess = fmax(sum - powers, 0);
  return fmax(excess - powers * log1p(excess / powers) + log1p(2.5066283f * excess * rsqrt(powers)), 0);
}

/// The best score among a boxcar's windows that reach its threshold and start from the cell `first` to `last`.
INLINE float best_score(const Row* row, uint boxcar, int first, int last) {
  const Windows windows = windows_of(row, boxcar);
  float sum = 0;
  for (int window = (max(first, 0) + windows.step - 1) / windows.step; window * windows.step <= last; ++window) {
    sum = fmax(sum, window_sum(row, &windows, window));
  }
  return sum < windows.boxcar.threshold ? 0 : window_score(sum, (float)windows.boxcar.width * row->job.powers_per_cell);
}

/// Negative if it does not fit.
INLINE float reference(const Row* row, const Windows* windows, int first) {
  float sum = 0;
  if (first >= 0 && first + REFERENCE_STEPS <= windows->count) {
    UNROLLED(i, REFERENCE_STEPS) sum += windows->steps[first + i];
  } else if (row->job.circular) {
    for (int i = 0; i < REFERENCE_STEPS; ++i) sum += value_at(windows->steps, windows->count, first + i, true);
  } else {
    return -1;
  }
  return sum / (REFERENCE_STEPS * windows->step);
}

/// Before and after.
INLINE float2 references(const Row* row, const Windows* windows, int window) {
  const float before = reference(row, windows, window - GUARD_STEPS - REFERENCE_STEPS);
  const float after = reference(row, windows, window + min(windows->boxcar.width, 2U) + GUARD_STEPS);
  return fmax((float2)(before < 0 ? after : before, after < 0 ? before : after), 0);
}

/// A summit's score, boxcar and window, ordered by merit and never equal to another's. 0 is none.
typedef ulong Key;
INLINE Key key_of(float score, uint boxcar, uint window) { return upsample(as_uint(score), ~(boxcar << 24 | window)); }
INLINE uint boxcar_of(Key key) { return ~(uint)key >> 24; }
INLINE uint window_of(Key key) { return ~(uint)key & 0xFFFFFF; }

/// What one work-item has found.
typedef struct {
  Key best;
  bool best_is_sharp;
  /// The group has a summit with at least this score.
  float known_score;
  /// How many were offered to its list, which holds the best of them in falling order.
  uint offered;
} Findings;

INLINE void offer(Key* list, Findings* found, Key key) {
  uint at = min(found->offered++, (uint)MAX_ROW_PEAKS);
  for (; at > 0 && list[at - 1] < key; --at) list[at] = list[at - 1];
  list[at] = key;
}

INLINE void judge_window(const Row* row, const Windows* windows, uint boxcar, int window, Key* list, Findings* found,
                         __local uint* group_score) {
  const float sum = window_sum(row, windows, window);
  if (sum <= window_sum(row, windows, window - 1) || sum < window_sum(row, windows, window + 1)) return;
  const float2 beside = references(row, windows, window);
  const bool sharp = sum * windows->boxcar.quiet_reference >= windows->boxcar.threshold * fmin(beside.x, beside.y);
  // A blunt summit counts only as the row's best, and no score exceeds its sum. That dismisses most of a plateau.
  if (!sharp && sum >= found->known_score) found->known_score = as_float(atomic_max(group_score, 0));
  if (!sharp && sum < found->known_score) return;

  const int width = windows->boxcar.width, start = window * windows->step;
  const float score = row->job.boxcars == 1 ? sum : window_score(sum, (float)width * row->job.powers_per_cell);
  if (boxcar + 1 < row->job.boxcars && best_score(row, boxcar + 1, start - width, start) > score) return;
  if (boxcar > 0 && best_score(row, boxcar - 1, start, start + width / 2) > score) return;
  atomic_max(group_score, as_uint(score));
  const Key key = key_of(score, boxcar, window);
  if (sharp) offer(list, found, key);
  if (key > found->best) found->best = key, found->best_is_sharp = sharp;
}

/// The widest boxcars come first, since on a plateau they score best.
INLINE void find_summits(const Row* row, Key* list, Findings* found, __local uint* group_score) {
  for (uint boxcar = row->job.boxcars; boxcar-- > 0;) {
    const Windows windows = windows_of(row, boxcar);
    const uint second = windows.boxcar.width > 1, count = windows.count - second;
    ROUNDS(first, 0, count) {
      uint passing = 0;
      IN_ROUND(i) {
        const int window = min(first + i * GROUP_SIZE, count - 1);
        const float sum = windows.steps[window] + (second ? windows.steps[window + 1] : 0);
        passing |= (first + i * GROUP_SIZE < count && sum >= windows.boxcar.threshold) << i;
      }
      while (passing) {
        const int i = 31 - clz(passing);
        passing ^= 1U << i;
        judge_window(row, &windows, boxcar, first + i * GROUP_SIZE, list, found, group_score);
      }
    }
  }
}

INLINE float cell_at(const Row* row, int cell) { return value_at(row->cells, row->job.cells, cell, row->job.circular); }

INLINE float background_of(const Row* row, int cell) {
  const float top = row->cells[cell];
  int stride = 1;
  while (4 * stride * (BACKGROUND_GUARD + BACKGROUND_CELLS) <= row->job.cells &&
         fmin(cell_at(row, cell - stride), cell_at(row, cell + stride)) > top / 2) {
    stride *= 2;
  }
  stride = (stride + 1) / 2;
  const float largest = 3 * top * row->job.powers_per_cell / row->boxcars[0].threshold;
  float2 sides = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (int i = BACKGROUND_GUARD; i < BACKGROUND_GUARD + BACKGROUND_CELLS; ++i) {
    sides += fmin((float2)(cell_at(row, cell - i * stride), cell_at(row, cell + i * stride)), largest);
  }
  sides /= BACKGROUND_CELLS;
  const float sigma = sqrt((float)row->job.powers_per_cell / BACKGROUND_CELLS);
  return fmax(fmax((sides.x + sides.y) / 2 - 1.8f * sigma, fmax(sides.x, sides.y) - 4 * sigma), 0);
}

INLINE Peak describe(const Row* row, Key key) {
  const Windows windows = windows_of(row, boxcar_of(key));
  const float2 beside = references(row, &windows, window_of(key));
  Peak peak;
  peak.cell = window_of(key) * windows.step;
  peak.width = windows.boxcar.width;
  peak.sum = window_sum(row, &windows, window_of(key));
  peak.reference_before = beside.x;
  peak.reference_after = beside.y;
  peak.maximum = -1;
  peak.centroid = 0;
  for (uint i = 0; i < peak.width; ++i) {
    const float cell = row->cells[peak.cell + i];
    peak.centroid += i * (cell / peak.sum);
    if (cell > peak.maximum) peak.maximum = cell, peak.maximum_cell = peak.cell + i;
  }
  peak.maximum_before = value_at(row->cells, row->job.cells, peak.maximum_cell - 1, row->job.circular);
  peak.maximum_after = value_at(row->cells, row->job.cells, peak.maximum_cell + 1, row->job.circular);
  peak.background = row->job.measures_backgrounds ? background_of(row, peak.cell) : 0;
  return peak;
}

#define KEY_TEAMS 16

/// The whole group calls this. `keys` has room for GROUP_SIZE + KEY_TEAMS.
INLINE Key group_best(Key mine, __local Key* keys) {
  const uint me = get_local_id(0);
  keys[me] = mine;
  SYNC_LOCAL();
  if (me < KEY_TEAMS) {
    for (uint i = me; i < GROUP_SIZE; i += KEY_TEAMS) mine = max(mine, keys[i]);
    keys[GROUP_SIZE + me] = mine;
  }
  SYNC_LOCAL();
  for (uint i = 0; i < KEY_TEAMS; ++i) mine = max(mine, keys[GROUP_SIZE + i]);
  return mine;
}

/// The bank's counts in `summary` only ever grow: of its peaks, and in two words for each span of those that
/// overflowed.
KERNEL(GROUP_SIZE)
find_peaks(PeakJob job, __global const float* rows, __global RowList* row_list, __global const Boxcar* boxcars,
           __global float* blocks, __global uint* summary, __global Peak* peaks, __global const uint2* wanted) {
  __local Key keys[GROUP_SIZE + KEY_TEAMS];
  __local uint group_score, group_offered;
  const uint me = get_local_id(0), listed_rows = row_list[job.parity];
  const uint largest_step = boxcars[job.boxcars - 1].width / 2;
  if (get_global_id(0) == 0) row_list[job.parity ^ 1] = 0;

  for (uint entry = get_group_id(0); entry < listed_rows; entry += get_num_groups(0)) {
    const uint index = *listed_row(row_list, entry);
    const Row row = {rows + (size_t)index * job.cells, blocks + (largest_step > 1 ? get_group_id(0) * job.cells : 0),
                     boxcars, job};
    if (me == 0) group_score = group_offered = *is_listed(row_list, index) = 0;
    // Each loop with a barrier runs at least once, which is the only shape that compilers for CPUs get right.
    uint size = 2;
    do {
      __global const float* halves = block_sums(&row, size / 2);
      __global float* sums = (__global float*)block_sums(&row, size);
      const uint count = size <= largest_step ? job.cells / size : 0;
      for (uint i = me; i < count; i += GROUP_SIZE) sums[i] = halves[2 * i] + halves[2 * i + 1];
      SYNC_ALL();
    } while ((size *= 2) <= largest_step);

    Key list[MAX_ROW_PEAKS + 1];
    Findings found = {0, true, 0, 0};
    find_summits(&row, list, &found, &group_score);
    const Key best = group_best(found.best, keys);
    if (best == found.best && !found.best_is_sharp) offer(list, &found, best);
    if (found.offered) atomic_add(&group_offered, found.offered);
    SYNC_LOCAL();

    const uint offered = group_offered, rounds = offered > job.row_peaks ? job.row_peaks : 0;
    uint taken = offered > job.row_peaks ? 0 : found.offered, round = 0;
    do {
      const Key mine = round < rounds && taken < found.offered ? list[taken] : 0;
      const Key winner = group_best(mine, keys);
      if (mine != 0 && mine == winner) ++taken;
    } while (++round < rounds);
    const uint span =
        wanted ? wanted[1 + job.first_listed + index].x : job.first_span + (job.first_trial + index) / job.trials;
    if (me == 0 && offered > job.row_peaks) {
      __global uint* overflowed = summary + job.overflowed_at + 2 * span;
      const uint lost = offered - job.row_peaks;
      if (atomic_add(overflowed, lost) + lost < lost) atomic_inc(overflowed + 1);
    }

    for (uint i = 0; i < taken; ++i) {
      Peak peak = describe(&row, list[i]);
      peak.span = span;
      peak.trial = wanted ? wanted[1 + job.first_listed + index].y : (job.first_trial + index) % job.trials;
      const uint at = atomic_inc(summary + job.count_at) - job.peaks_before;
      peaks[at] = peak;
      if (at < job.first_peaks) ((__global Peak*)(summary + job.first_peaks_at))[at] = peak;
    }
    SYNC_ALL();
  }
}
