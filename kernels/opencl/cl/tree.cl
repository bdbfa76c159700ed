// Line sums by a tree, as kernels/host/tree_search.cpp, and adding in the same order. forest.hpp explains tiles, rounds
// and segments. A team of LANES work-items takes two rows of a tile:
//
//   cell of the tile   0 1 ... 31 | 32 33 ... 63 | ...
//   work-item          0 1 ... 31 |  0  1 ... 31 | ...

#define LANES 32
#define TEAMS (GROUP_SIZE / LANES)
#define OWN_CELLS (TILE / LANES)
/// The segments, and then a row of zeros.
#define ROUND_CELLS (SEGMENTS * SEGMENT_CELLS + TILE)
#define TEAM_SEGMENTS (SEGMENTS / TEAMS)
#define SEGMENT_LOADS (SEGMENT_CELLS / LANES)
/// A tile of the last stage starts with a halo.
#define TILE_BLOCKS ((TILE - HALO) / BLOCK_CELLS)
#define TILE_STRIDE (TILE + 1)

/// Mirrors kernels/operations/line_tree.hpp.
typedef struct {
  uint frame, tree, trial, cell, boxcar, members;
  float sum, parts[PARTS];
} LinePeak;

/// These mirror forest.hpp and tree_search.cpp. A word of `places` holds those of two neighbouring rows.
typedef struct {
  uint terms, segment_count;
  int2 segments[SEGMENTS];
  uint places[ROUND_TERMS * TEAMS];
} Round;
typedef struct {
  uint first_round, end_round, first_row, rows, overhang;
  uint tree, first_trial, first_gain, first_term, terms, parts, monitor, monitored_before;
  int starts[TILE_ROWS];
  uint extras[TILE_ROWS];
} Tile;
typedef struct {
  uint first_tile, run, cells;
  uint stride, length, place;
} Stage;
typedef struct {
  uint first, frame_cells, frames, first_monitored, room;
  float leniency;
} Search;

INLINE uint own_tile(const Stage* stage) { return stage->first_tile + (uint)get_group_id(0) / stage->run; }
INLINE uint own_step(const Stage* stage) { return get_group_id(1) * stage->run + (uint)get_group_id(0) % stage->run; }

/// A cell that no row needs may lie any distance outside the ring.
INLINE uint place_of(const Stage* stage, int cell) {
  const int place = (int)stage->place + cell, length = stage->length;
  const int near = place < 0 ? place + length : place < length ? place : place - length;
  return (uint)near < stage->length ? near : (place % length + length) % length;
}

/// Team t gets the sums of the tile's rows 2t and 2t + 1. The whole group calls this.
INLINE void sum_tile(const Stage* stage, __global const Tile* tile, __global const Round* rounds,
                     __global const float* from, uint first_cell, __local float* cells, __local uint* places,
                     float* sums) {
  const uint me = get_local_id(0), lane = me % LANES, team = me / LANES;
  UNROLLED(i, 2 * OWN_CELLS) sums[i] = 0;
  cells[SEGMENTS * SEGMENT_CELLS + me] = 0;
  const uint end = first_cell < stage->cells + tile->overhang ? tile->end_round : 0;
  for (uint r = tile->first_round; r < end; ++r) {
    __global const Round* round = rounds + r;
    const uint terms = round->terms, segment_count = round->segment_count;
    const uint own_places = round->places[me % (ROUND_TERMS * TEAMS)];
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
    if (me < ROUND_TERMS * TEAMS) places[me] = own_places;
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

KERNEL(GROUP_SIZE)
sum_stage(Stage stage, __global const Tile* tiles, __global const Round* rounds, __global const float* restrict from,
          uint to_stride, __global float* restrict to) {
  __local float segments[ROUND_CELLS];
  __local uint places[ROUND_TERMS * TEAMS];
  __global const Tile* tile = tiles + own_tile(&stage);
  const uint first_cell = own_step(&stage) * TILE;
  float sums[2 * OWN_CELLS];
  sum_tile(&stage, tile, rounds, from, first_cell, segments, places, sums);
  UNROLLED(side, 2) {
    const uint r = get_local_id(0) / LANES * 2 + side, cells = r < tile->rows ? stage.cells + tile->extras[r] : 0;
    const int cell = (int)(first_cell + get_local_id(0) % LANES) + tile->starts[r];
    __global float* row = to + (size_t)(tile->first_row + r) * to_stride + cell;
    UNROLLED(i, OWN_CELLS) if ((uint)(cell + i * LANES) < cells) row[i * LANES] = sums[side * OWN_CELLS + i];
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

/// `best` counts its trial from the tile's first, and its cell from the stretch's.
INLINE void write_peak(const Stage* stage, const Search* search, __global const Tile* tile, __global const int2* terms,
                       __global const float* from, const LinePeak* best, __global LinePeak* peak) {
  terms += tile->first_term + best->trial * tile->terms;
  for (uint p = 0; p < PARTS; ++p) {
    float part = 0;
    for (uint t = p; t < tile->terms && p < tile->parts; t += tile->parts) {
      for (int i = 0; i < width_of(best->boxcar); ++i)
        part += from[(size_t)terms[t].x * stage->stride + place_of(stage, terms[t].y + HALO + (int)best->cell - i)];
    }
    peak->parts[p] = part;
  }
  peak->frame = (search->first + best->cell) / search->frame_cells;
  peak->cell = (search->first + best->cell) % search->frame_cells;
  peak->tree = tile->tree, peak->trial = tile->first_trial + best->trial, peak->boxcar = best->boxcar;
  peak->members = best->members, peak->sum = best->sum;
}

/// The last stage, whose rows never leave the chip: they take the segments' place. The summary's first word counts the
/// peaks.
KERNEL(GROUP_SIZE)
search_lines(Stage stage, __global const Tile* tiles, __global const Round* rounds, __global const float* restrict from,
             Search search, __global const int2* terms, __global const float* gains, __global float* summary,
             __global LinePeak* peaks) {
  __local float rows[ROUND_CELLS];
  __local uint places[ROUND_TERMS * TEAMS];
  // For each block, a bit for each trial that is above threshold in it.
  __local uint above[TILE_BLOCKS];
  __global const Tile* tile = tiles + own_tile(&stage);
  const uint me = get_local_id(0), first_cell = own_step(&stage) * TILE_BLOCKS * BLOCK_CELLS;
  const uint cells = min(sub_sat(stage.cells, first_cell), (uint)TILE_BLOCKS * BLOCK_CELLS);
  gains += tile->first_gain;

  float sums[2 * OWN_CELLS];
  sum_tile(&stage, tile, rounds, from, first_cell, rows, places, sums);
  __local float* own = rows + me / LANES * 2 * TILE_STRIDE + me % LANES;
  UNROLLED(i, 2 * OWN_CELLS) own[i / OWN_CELLS * TILE_STRIDE + i % OWN_CELLS * LANES] = sums[i];
  if (me < TILE_BLOCKS) above[me] = 0;
  SYNC_LOCAL();

  if (tile->monitor < TILE_ROWS && me < cells) {
    summary[search.first_monitored + search.frames * tile->monitored_before + search.first + first_cell + me] =
        rows[tile->monitor * TILE_STRIDE + HALO + me];
  }
  const uint t = me % TILE_ROWS, block = me / TILE_ROWS;
  if (block * BLOCK_CELLS < cells && t < tile->rows &&
      is_above(rows + t * TILE_STRIDE + HALO + block * BLOCK_CELLS, gains + t * BOXCARS, search.leniency)) {
    atomic_or(&above[block], 1U << t);
  }
  SYNC_LOCAL();

  const uint block_cells = min(search.frame_cells, (uint)BLOCK_CELLS), first = me * block_cells;
  LinePeak best = {0};
  float score = 0;
  for (uint left = first < cells ? above[first / BLOCK_CELLS] : 0; left != 0; left &= left - 1) {
    const uint trial = 31 - clz(left & -left);
    scan_row(rows + trial * TILE_STRIDE + HALO, trial, first, first + block_cells, gains + trial * BOXCARS,
             search.leniency, &best, &score);
  }
  best.cell += first_cell;
  const uint place = score > 0 ? atomic_inc((__global uint*)summary) : search.room;
  if (place < search.room) write_peak(&stage, &search, tile, terms, from, &best, peaks + place);
}
