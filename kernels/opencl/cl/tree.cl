// Line sums by a tree, as kernels/host/tree_search.cpp, and adding in the same order.
//
// A work-group makes a tile of TILE cells of neighbouring rows. Those add up nearly the same rows of the stage before,
// which so come from the cache, or in rounds through local memory (tree_rounds.hpp). A team of LANES work-items takes
// one row at a time:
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

/// These mirror tree_rounds.hpp and tree_search.cpp. A word of `places` holds those of two neighbouring rows.
typedef struct {
  uint terms, segment_count;
  int2 segments[SEGMENTS];
  uint places[ROUND_TERMS * TEAMS];
} Round;
typedef struct {
  uint first_row, first_tile, rows, cells;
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

/// The segments, and then a row of zeros.
#define ROUND_CELLS (SEGMENTS * SEGMENT_CELLS + TILE)
#define TEAM_SEGMENTS (SEGMENTS / TEAMS)
#define SEGMENT_LOADS (SEGMENT_CELLS / LANES)
#if TILE_ROWS != 2 * TEAMS || TILE_ROWS != BLOCK_TRIALS || TILE != GROUP_SIZE
#error "in rounds, a team takes two rows of a tile"
#endif

/// Team t gets the sums of the tile's rows 2t and 2t + 1. The whole group calls this.
INLINE void sum_in_rounds(const Stage* stage, __global const uint* tile_rounds, __global const Round* rounds,
                          __global const float* from, uint first_cell, __local float* cells, __local uint* places,
                          float* sums) {
  const uint me = get_local_id(0), lane = me % LANES, team = me / LANES;
  const uint tile = stage->first_tile + get_group_id(0), end = tile_rounds[tile + 1];
  UNROLLED(i, 2 * OWN_CELLS) sums[i] = 0;
  cells[SEGMENTS * SEGMENT_CELLS + me] = 0;
  for (uint r = tile_rounds[tile]; r < end; ++r) {
    __global const Round* round = rounds + r;
    const uint terms = round->terms, segment_count = round->segment_count;
    if (me < ROUND_TERMS * TEAMS) places[me] = round->places[me];
    // All loads start before the first is waited for.
    float loaded[TEAM_SEGMENTS][SEGMENT_LOADS];
    UNROLLED(s, TEAM_SEGMENTS) {
      const int2 segment = round->segments[s * TEAMS + team];
      __global const float* row = from + (size_t)segment.x * stage->stride;
      const uint place = place_of(stage, segment.y + first_cell);
      if (s * TEAMS + team >= segment_count) {
        UNROLLED(i, SEGMENT_LOADS) loaded[s][i] = 0;
      } else if (place + SEGMENT_CELLS <= stage->length) {
        row += place + lane;
        UNROLLED(i, SEGMENT_LOADS) loaded[s][i] = row[i * LANES];
      } else {
        UNROLLED(i, SEGMENT_LOADS) loaded[s][i] = row[(place + lane + i * LANES) % stage->length];
      }
    }
    UNROLLED(s, TEAM_SEGMENTS) {
      __local float* segment = cells + (s * TEAMS + team) * SEGMENT_CELLS + lane;
      UNROLLED(i, SEGMENT_LOADS) segment[i * LANES] = loaded[s][i];
    }
    SYNC_LOCAL();
    uint next = places[team];
    for (uint t = 1; t <= terms; ++t) {
      __local const float* even = cells + (next & 0xFFFF) + lane;
      __local const float* odd = cells + (next >> 16) + lane;
      next = places[t % ROUND_TERMS * TEAMS + team];
      UNROLLED(i, OWN_CELLS) {
        sums[i] += even[i * LANES];
        sums[OWN_CELLS + i] += odd[i * LANES];
      }
    }
    SYNC_LOCAL();
  }
}

#define STAGE_PARAMETERS                                                                                   \
  Stage stage, __global const LineRow *rows, __global const int2 *terms, __global const uint *tile_rounds, \
      __global const Round *rounds, __global const float *restrict from

KERNEL(GROUP_SIZE) sum_stage_in_rounds(STAGE_PARAMETERS, uint to_stride, __global float* restrict to) {
  __local float segments[ROUND_CELLS];
  __local uint places[ROUND_TERMS * TEAMS];
  const uint first_cell = get_group_id(1) * TILE, cell = first_cell + get_local_id(0) % LANES;
  float sums[2 * OWN_CELLS];
  sum_in_rounds(&stage, tile_rounds, rounds, from, first_cell, segments, places, sums);
  UNROLLED(side, 2) {
    const uint r = get_group_id(0) * TILE_ROWS + get_local_id(0) / LANES * 2 + side;
    const uint cells = r < stage.rows ? stage.cells + rows[stage.first_row + r].extra : 0;
    __global float* row = to + (size_t)r * to_stride + cell;
    UNROLLED(i, OWN_CELLS) if (cell + i * LANES < cells) row[i * LANES] = sums[side * OWN_CELLS + i];
  }
}

KERNEL(GROUP_SIZE) sum_stage(STAGE_PARAMETERS, uint to_stride, __global float* restrict to) {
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

#define TILE_STRIDE (TILE + 1)

/// Searches the rows that the group has just put into `tile`. For each block, `above` gets a bit for each trial that is
/// above threshold in it. The summary's first word counts the peaks.
INLINE void search_tile(const Stage* stage, const Search* search, __global const LineRow* rows,
                        __global const int2* terms, __global const float* from, __global const float* gains,
                        __local const float* tile, __local uint* above, __global float* summary,
                        __global LinePeak* peaks) {
  const uint me = get_local_id(0), first_cell = get_group_id(1) * TILE_BLOCKS * BLOCK_CELLS;
  const uint first_trial = get_group_id(0) * BLOCK_TRIALS, trials = min(stage->rows - first_trial, (uint)BLOCK_TRIALS);
  rows += stage->first_row;
  gains += search->first_gain + first_trial * BOXCARS;
  if (me < TILE_BLOCKS) above[me] = 0;
  SYNC_LOCAL();
  const uint cells = min(stage->cells - first_cell, (uint)TILE_BLOCKS * BLOCK_CELLS);
  if (search->monitor - first_trial < trials) {
    for (uint i = me; i < cells; i += GROUP_SIZE)
      summary[search->first_monitored + first_cell + i] =
          tile[(search->monitor - first_trial) * TILE_STRIDE + HALO + i];
  }
  const uint t = me % BLOCK_TRIALS;
  for (uint block = me / BLOCK_TRIALS; block * BLOCK_CELLS < cells && t < trials; block += GROUP_SIZE / BLOCK_TRIALS) {
    if (is_above(tile + t * TILE_STRIDE + HALO + block * BLOCK_CELLS, gains + t * BOXCARS, search->leniency))
      atomic_or(&above[block], 1U << t);
  }
  SYNC_LOCAL();
  const uint block_cells = min(search->frame_cells, (uint)BLOCK_CELLS);
  for (uint first = me * block_cells; first < cells; first += GROUP_SIZE * block_cells) {
    LinePeak best = {0};
    float score = 0;
    for (uint left = above[first / BLOCK_CELLS]; left != 0; left &= left - 1) {
      const uint trial = 31 - clz(left & -left);
      scan_row(tile + trial * TILE_STRIDE + HALO, first_trial + trial, first, first + block_cells,
               gains + trial * BOXCARS, search->leniency, &best, &score);
    }
    if (score == 0) continue;
    best.cell += first_cell;
    const uint place = atomic_inc((__global uint*)summary);
    if (place < search->room) write_peak(stage, search, rows[best.trial], terms, from, &best, peaks + place);
  }
}

/// The last stage, whose rows never leave the chip.
KERNEL(GROUP_SIZE)
search_lines(STAGE_PARAMETERS, Search search, __global const float* gains, __global float* summary,
             __global LinePeak* peaks) {
  __local float tile[BLOCK_TRIALS * TILE_STRIDE];
  __local uint above[TILE_BLOCKS];
  const uint me = get_local_id(0), first_trial = get_group_id(0) * BLOCK_TRIALS;
  for (uint t = me / LANES; t < min(stage.rows - first_trial, (uint)BLOCK_TRIALS); t += TEAMS) {
    float sums[OWN_CELLS];
    sum_row(&stage, rows[stage.first_row + first_trial + t], terms, from, get_group_id(1) * TILE_BLOCKS * BLOCK_CELLS,
            sums);
    UNROLLED(i, OWN_CELLS) tile[t * TILE_STRIDE + me % LANES + i * LANES] = sums[i];
  }
  search_tile(&stage, &search, rows, terms, from, gains, tile, above, summary, peaks);
}

/// The tile takes the segments' place.
KERNEL(GROUP_SIZE)
search_lines_in_rounds(STAGE_PARAMETERS, Search search, __global const float* gains, __global float* summary,
                       __global LinePeak* peaks) {
  __local float cells[ROUND_CELLS];
  __local uint places[ROUND_TERMS * TEAMS];
  __local uint above[TILE_BLOCKS];
  float sums[2 * OWN_CELLS];
  sum_in_rounds(&stage, tile_rounds, rounds, from, get_group_id(1) * TILE_BLOCKS * BLOCK_CELLS, cells, places, sums);
  __local float* own = cells + get_local_id(0) / LANES * 2 * TILE_STRIDE + get_local_id(0) % LANES;
  UNROLLED(i, 2 * OWN_CELLS) own[i / OWN_CELLS * TILE_STRIDE + i % OWN_CELLS * LANES] = sums[i];
  search_tile(&stage, &search, rows, terms, from, gains, cells, above, summary, peaks);
}
