// Line sums by a tree, as kernels/host/tree_search.cpp, and adding in the same order.
//
// A work-group makes a tile of TILE cells of neighbouring rows. Those add up nearly the same rows of the stage before,
// which so come from the cache. A team of LANES work-items takes one row at a time:
//
//   cell of the tile   0 1 ... 31 | 32 33 ... 63 | ...
//   work-item          0 1 ... 31 |  0  1 ... 31 | ...

#define LANES 32
#define TEAMS (GROUP_SIZE / LANES)
#define OWN_CELLS (TILE / LANES)
/// A tile of the last stage starts with a halo.
#define TILE_BLOCKS ((TILE - HALO) / BLOCK_CELLS)

/// These mirror kernels/operations/line_tree.hpp.
typedef struct {
  uint first_term, terms, extra;
} LineRow;
typedef struct {
  uint frame, tree, trial, cell, boxcar, members;
  float sum, parts[PARTS];
} LinePeak;

/// These mirror tree_search.cpp.
typedef struct {
  uint first_row, rows, cells;
  uint stride, length, first;
} Stage;
typedef struct {
  uint tree, first, frame_cells, parts, first_gain, monitor, first_monitored, room;
  float leniency;
} Search;

INLINE uint place_of(const Stage* stage, int cell) {
  const int place = (int)stage->first + cell;
  return place < 0 ? place + stage->length : place < (int)stage->length ? place : place - stage->length;
}

INLINE void sum_row(const Stage* stage, LineRow row, __global const int2* terms, __global const float* from,
                    uint first_cell, float* sums) {
  const uint lane = get_local_id(0) % LANES;
  UNROLLED(i, OWN_CELLS) sums[i] = 0;
  terms += row.first_term;
  int2 next = terms[0];
  for (uint t = 0; t < row.terms; ++t) {
    __global const float* cells = from + (size_t)next.x * stage->stride;
    const uint place = place_of(stage, next.y + first_cell);
    next = terms[t + 1];
    if (place + TILE <= stage->length) {
      cells += place + lane;
      UNROLLED(i, OWN_CELLS) sums[i] += cells[i * LANES];
    } else {
      UNROLLED(i, OWN_CELLS) sums[i] += cells[(place + lane + i * LANES) % stage->length];
    }
  }
}

KERNEL(GROUP_SIZE)
sum_stage(Stage stage, __global const LineRow* rows, __global const int2* terms, __global const float* restrict from,
          uint to_stride, __global float* restrict to) {
  const uint first_cell = get_group_id(1) * TILE, cell = first_cell + get_local_id(0) % LANES;
  const uint first_row = get_group_id(0) * TILE_ROWS;
  for (uint r = first_row + get_local_id(0) / LANES; r < min(first_row + TILE_ROWS, stage.rows); r += TEAMS) {
    const LineRow row = rows[stage.first_row + r];
    const uint cells = stage.cells + row.extra;
    if (first_cell >= cells) continue;
    float sums[OWN_CELLS];
    sum_row(&stage, row, terms, from, first_cell, sums);
    UNROLLED(i, OWN_CELLS) if (cell + i * LANES < cells) to[(size_t)r * to_stride + cell + i * LANES] = sums[i];
  }
}

INLINE int width_of(int boxcar) { return WIDTHS >> 4 * boxcar & 15; }

/// Whether any boxcar that ends in a block's cells is above threshold.
INLINE bool is_above(__local const float* block, __global const float* gains, float leniency) {
  float cells[HALO + BLOCK_CELLS], largest[BOXCARS];
  UNROLLED(i, HALO + BLOCK_CELLS) cells[i] = block[i - HALO];
  UNROLLED(b, BOXCARS) largest[b] = 0;
  UNROLLED(i, BLOCK_CELLS) {
    float sum = cells[HALO + i];
    UNROLLED(b, BOXCARS) {
      UNROLLED(step, 2) {
        const int back = (b == 0 ? 1 : width_of(b - 1)) + step;
        if (back < width_of(b)) sum += cells[HALO + i - back];
      }
      largest[b] = fmax(largest[b], sum);
    }
  }
  bool above = false;
  UNROLLED(b, BOXCARS) above |= largest[b] * (leniency * gains[b]) >= 1;
  return above;
}

/// Goes on with the best boxcar of a block, through one more trial.
INLINE void scan_row(__local const float* row, uint trial, uint first, uint end, __global const float* gains,
                     float leniency, LinePeak* best, float* best_score) {
  for (int cell = first; cell < (int)end; ++cell) {
    float sum = 0;
    for (int b = 0, width = 0; b < BOXCARS; ++b) {
      while (width < width_of(b)) sum += row[cell - width++];
      const float score = sum * (leniency * gains[b]);
      if (!(score >= 1)) continue;
      ++best->members;
      if (score <= *best_score) continue;
      *best_score = score;
      best->trial = trial, best->cell = cell, best->boxcar = b, best->sum = sum;
    }
  }
}

INLINE void write_peak(const Stage* stage, const Search* search, LineRow row, __global const int2* terms,
                       __global const float* from, const LinePeak* best, __global LinePeak* peak) {
  for (uint p = 0; p < PARTS; ++p) {
    float part = 0;
    for (uint t = p; t < row.terms && p < search->parts; t += search->parts) {
      const int2 term = terms[row.first_term + t];
      for (int i = 0; i < width_of(best->boxcar); ++i)
        part += from[(size_t)term.x * stage->stride + place_of(stage, term.y + HALO + (int)best->cell - i)];
    }
    peak->parts[p] = part;
  }
  peak->frame = (search->first + best->cell) / search->frame_cells;
  peak->cell = (search->first + best->cell) % search->frame_cells;
  peak->tree = search->tree, peak->trial = best->trial, peak->boxcar = best->boxcar;
  peak->members = best->members, peak->sum = best->sum;
}

/// The last stage, whose rows never leave the chip. The summary's first word counts the peaks.
KERNEL(GROUP_SIZE)
search_lines(Stage stage, __global const LineRow* rows, __global const int2* terms, __global const float* restrict from,
             Search search, __global const float* gains, __global float* summary, __global LinePeak* peaks) {
  __local float tile[BLOCK_TRIALS][TILE + 1];
  // For each block, a bit for each trial that is above threshold in it.
  __local uint above[TILE_BLOCKS];
  const uint me = get_local_id(0), first_cell = get_group_id(1) * TILE_BLOCKS * BLOCK_CELLS;
  const uint first_trial = get_group_id(0) * BLOCK_TRIALS, trials = min(stage.rows - first_trial, (uint)BLOCK_TRIALS);
  rows += stage.first_row;
  gains += search.first_gain + first_trial * BOXCARS;
  if (me < TILE_BLOCKS) above[me] = 0;
  for (uint t = me / LANES; t < trials; t += TEAMS) {
    float sums[OWN_CELLS];
    sum_row(&stage, rows[first_trial + t], terms, from, first_cell, sums);
    UNROLLED(i, OWN_CELLS) tile[t][me % LANES + i * LANES] = sums[i];
  }
  SYNC_LOCAL();
  const uint cells = min(stage.cells - first_cell, (uint)TILE_BLOCKS * BLOCK_CELLS);
  if (search.monitor - first_trial < trials) {
    for (uint i = me; i < cells; i += GROUP_SIZE)
      summary[search.first_monitored + first_cell + i] = tile[search.monitor - first_trial][HALO + i];
  }
  const uint t = me % BLOCK_TRIALS;
  for (uint block = me / BLOCK_TRIALS; block * BLOCK_CELLS < cells && t < trials; block += GROUP_SIZE / BLOCK_TRIALS) {
    if (is_above(&tile[t][HALO + block * BLOCK_CELLS], gains + t * BOXCARS, search.leniency))
      atomic_or(&above[block], 1U << t);
  }
  SYNC_LOCAL();
  const uint block_cells = min(search.frame_cells, (uint)BLOCK_CELLS);
  for (uint first = me * block_cells; first < cells; first += GROUP_SIZE * block_cells) {
    LinePeak best = {0};
    float score = 0;
    for (uint left = above[first / BLOCK_CELLS]; left != 0; left &= left - 1) {
      const uint trial = 31 - clz(left & -left);
      scan_row(&tile[trial][HALO], first_trial + trial, first, first + block_cells, gains + trial * BOXCARS,
               search.leniency, &best, &score);
    }
    if (score == 0) continue;
    best.cell += first_cell;
    const uint place = atomic_inc((__global uint*)summary);
    if (place < search.room) write_peak(&stage, &search, rows[best.trial], terms, from, &best, peaks + place);
  }
}
