// The fast folding algorithm, as kernels/host/period_search.cpp but in floats. A team of LANES
// work-items makes one row of one depth, from four of the next. Neighbouring rows share those, so they come from the
// cache. Rows lie end to end, so the series itself is the deepest depth.

#define FOLD_TEAMS (GROUP_SIZE / LANES)
#define FOLD_HALO 16

/// These mirror kernels/operations/period_bank.hpp and period_search.cpp. The second dimension of a launch counts pairs
/// of a series and a fold, each of which has `room` cells of scratch.
typedef struct {
  uint bins, rows, first_slide, end_slide, first_score;
  float gains[FOLD_BOXCARS];
} Fold;
typedef struct {
  uint first_fold, folds, first_pair, depth;
  uint reads_series, series_stride, first_cell, room, first_trial;
  float leniency;
} FoldJob;

INLINE uint own_pair(const FoldJob* job) { return job->first_pair + get_group_id(1); }

/// Has work-items 0 to 3 of each team leave where its terms' rows start, or -1, and how far they are turned. The whole
/// group calls this.
INLINE void find_terms(const FoldJob* job, __global const Fold* fold, uint row, __local int2* terms) {
  const uint q = get_local_id(0) % LANES, rows = fold->rows, bits = 2 * job->depth;
  if (q < 4 && row < rows) {
    const uint node = (((row + 1) << bits) - 1) / rows, start = node * rows >> bits;
    const uint first = (4 * node + q) * rows >> (bits + 2), end = (4 * node + q + 1) * rows >> (bits + 2);
    const ulong slope = (row - start) * (0xFFFFFFFFU / max(((node + 1) * rows >> bits) - start - 1, 1U));
    const uint shift = (slope * (first - start) + 0x80000000U) >> 32;
    const uint last = (slope * (end - 1 - start) + 0x80000000U) >> 32;
    terms[q] = first < end ? (int2)((first + last - shift) * fold->bins, shift % fold->bins) : (int2)(-1, 0);
  }
  SYNC_LOCAL();
}

INLINE __global const float* own_rows(const FoldJob* job, __global const float* from) {
  return job->reads_series ? from + (size_t)(own_pair(job) / job->folds) * job->series_stride + job->first_cell
                           : from + get_group_id(1) * job->room;
}

INLINE float add_turned(__global const float* from, const int2* terms, uint bins, uint bin) {
  float values[4];
  UNROLLED(q, 4) {
    const uint place = bin + terms[q].y;
    values[q] = terms[q].x < 0 ? 0 : from[terms[q].x + min(place, place - bins)];
  }
  return (values[0] + values[1]) + (values[2] + values[3]);
}

KERNEL(GROUP_SIZE)
merge_rows(FoldJob job, __global const Fold* folds, __global const float* restrict from, __global float* restrict to) {
  __local int2 found[FOLD_TEAMS][4];
  __global const Fold* fold = folds + job.first_fold + own_pair(&job) % job.folds;
  const uint row = get_global_id(0) / LANES, team = get_local_id(0) / LANES, bins = fold->bins;
  find_terms(&job, fold, row, found[team]);
  if (row < fold->rows) {
    const int2 terms[4] = {found[team][0], found[team][1], found[team][2], found[team][3]};
    __global const float* rows = own_rows(&job, from);
    to += get_group_id(1) * job.room + row * bins;
    for (uint bin = get_local_id(0) % LANES; bin < bins; bin += LANES) to[bin] = add_turned(rows, terms, bins, bin);
  }
}

/// The last depth, whose rows never leave the chip.
KERNEL(GROUP_SIZE)
search_rows(FoldJob job, __global const Fold* folds, __global const float* restrict from, __global uint* scores) {
  __local int2 found[FOLD_TEAMS][4];
  __local float profiles[FOLD_TEAMS][MOST_BINS + FOLD_HALO];
  __global const Fold* fold = folds + job.first_fold + own_pair(&job) % job.folds;
  const uint slide = get_global_id(0) / LANES, team = get_local_id(0) / LANES, lane = get_local_id(0) % LANES;
  const uint bins = slide >= fold->first_slide && slide < fold->end_slide ? fold->bins : 0;
  __local float* profile = profiles[team];
  find_terms(&job, fold, slide, found[team]);
  if (bins > 0) {
    const int2 terms[4] = {found[team][0], found[team][1], found[team][2], found[team][3]};
    __global const float* rows = own_rows(&job, from);
    for (uint bin = lane; bin < bins; bin += LANES) {
      const float sum = add_turned(rows, terms, bins, bin);
      for (uint again = bin; again < bins + FOLD_HALO; again += bins) profile[again] = sum;
    }
  }
  SYNC_LOCAL();

  float largest[FOLD_BOXCARS];
  UNROLLED(w, FOLD_BOXCARS) largest[w] = 0;
  for (uint bin = lane; bin < bins; bin += LANES) {
    float sum = 0;
    UNROLLED(w, FOLD_BOXCARS) {
      UNROLLED(step, 3) {
        const int i = (w == 0 ? 0 : FOLD_WIDTHS >> 4 * (w - 1) & 15) + step;
        if (i < (FOLD_WIDTHS >> 4 * w & 15)) sum += profile[bin + i];
      }
      largest[w] = fmax(largest[w], sum);
    }
  }
  float best = 0;
  UNROLLED(w, FOLD_BOXCARS) best = fmax(best, largest[w] * fold->gains[w]);
  if (job.leniency * best >= 1) {
    raise_score(scores + fold->first_score, slide - fold->first_slide, job.leniency * best,
                job.first_trial + own_pair(&job) / job.folds);
  }
}
