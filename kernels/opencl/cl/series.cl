// From the store to whitened spectra and their harmonic sums, as kernels/host/period_search.cpp. The second dimension
// of a launch counts the series of a batch.

/// These mirror period_bank.cpp, period_search.cpp and kernels/operations/period_bank.hpp.
typedef struct {
  uint stride, length, place, cells, first_row, store_length, store_place;
} KeepJob;
typedef struct {
  uint length, first, seen, cells, stride, first_part, parts, zero_is_missing;
} GatherJob;
typedef struct {
  uint first, end, first_score;
  float bar;
} HarmonicStage;

INLINE void raise_score(__global uint* scores, uint period, float ratio, uint trial) {
  const uint word = clamp((as_uint(ratio) - as_uint(1.0f)) >> 13, 1U, 0x3FFFU) << 18 | trial << 4 | period % 16;
  atomic_max(scores + period / 16, word);
}

/// Here the first dimension counts rows. Each has its place among the partial sums, its extra cells and its place in
/// the store.
KERNEL(GROUP_SIZE)
keep_rows(KeepJob job, __global const uint* rows, __global const float* from, __global float* store) {
  const uint3 row = vload3(job.first_row + get_group_id(0), rows);
  const uint cell = get_group_id(1) * GROUP_SIZE + get_local_id(0);
  if (cell >= job.cells) return;
  store[(size_t)row.z * job.store_length + (job.store_place + cell) % job.store_length] =
      from[(size_t)row.x * job.stride + (job.place + cell) % job.length + row.y];
}

KERNEL(GROUP_SIZE)
gather_series(GatherJob job, __global const uint2* parts, __global const float* store, __global float* sums) {
  const uint cell = get_global_id(0), series = get_group_id(1);
  if (cell >= job.cells) return;
  parts += job.first_part + series * job.parts;
  float sum = 0;
  for (uint p = 0; p < job.parts && cell < job.seen; ++p) {
    const uint place = job.first + cell - parts[p].y;
    if (cell >= parts[p].y)
      sum += store[(size_t)parts[p].x * job.length + (place < job.length ? place : place - job.length)];
  }
  sums[(size_t)series * job.stride + cell] = cell >= job.seen || (job.zero_is_missing && sum == 0) ? MISSING : sum;
}

/// The centres of a scale's blocks follow it, and are the next scale.
KERNEL(GROUP_SIZE)
centre_blocks(uint first, uint count, uint stride, __global float* series, uint first_spread, uint spread_stride,
              __global float* spreads) {
  const uint block = get_global_id(0);
  if (block * BLOCK >= count) return;
  series += get_group_id(1) * stride + first;
  float values[BLOCK];
  for (uint i = 0; i < BLOCK; ++i) values[i] = block * BLOCK + i < count ? series[block * BLOCK + i] : MISSING;
  const float2 robust = robust_centre(values);
  series[count + block] = robust.x;
  spreads[get_group_id(1) * spread_stride + first_spread + block] = robust.y;
}

/// A group for each series.
KERNEL(GROUP_SIZE)
measure_deviation(uint first, uint blocks, uint stride, __global const float* spreads, uint level, uint levels,
                  __global float* deviations) {
  __local float2 sums[GROUP_SIZE];
  const float deviation = trimmed_mean(spreads + get_group_id(0) * stride + first, blocks, false, SPREAD_CUT, sums);
  if (get_local_id(0) == 0) deviations[get_group_id(0) * levels + level] = deviation;
}

/// Adds up a cell's scales, and pads the series for its transform.
KERNEL(GROUP_SIZE)
clean_cells(uint cells, uint levels, float limit, uint stride, __global const float* series, uint spread_stride,
            __global const float* spreads, __global const float* deviations, uint points, __global float2* padded) {
  const uint cell = get_global_id(0);
  if (cell >= points) return;
  series += get_group_id(1) * stride;
  spreads += get_group_id(1) * spread_stride;
  deviations += get_group_id(1) * levels;
  float sum = 0;
  for (uint level = 0, first = 0, count = cells, i = cell; level < levels && cell < cells; ++level) {
    const uint centre = first + count + i / BLOCK;
    const float rest = series[first + i] - series[centre], deviation = deviations[level];
    const float quiet = LOUD_BLOCK * deviation / fmax(spreads[centre - cells], LOUD_BLOCK * deviation);
    sum += deviation > 0 && limit < NO_LIMIT ? deviation * tamed(rest * (quiet * quiet / deviation), limit) : rest;
    first += count, count = (count + BLOCK - 1) / BLOCK, i /= BLOCK;
  }
  padded[get_group_id(1) * points + cell] = (float2)(isnan(sum) ? 0 : deviations[0] > 0 ? sum / deviations[0] : sum, 0);
}

/// A group for each block of a spectrum.
KERNEL(GROUP_SIZE)
measure_gains(__global const uint* edges, uint points, __global const float* spectra, __global float* gains) {
  __local float2 sums[GROUP_SIZE];
  const uint block = get_group_id(0), first = edges[block];
  const float level =
      trimmed_mean(spectra + 2 * (get_group_id(1) * points + first), edges[block + 1] - first, true, POWER_CUT, sums);
  if (get_local_id(0) == 0)
    gains[get_group_id(1) * get_num_groups(0) + block] = level > LEAST_VARIANCE ? sqrt(TRIMMED_POWER / level) : 0;
}

INLINE uint middle_of(__global const uint* edges, uint block) { return (edges[block] + edges[block + 1]) / 2; }

INLINE float gain_at(uint bin, uint blocks, __global const uint* edges, __global const float* gains) {
  uint after = 0;
  for (uint end = blocks; after < end;) {
    const uint block = (after + end) / 2;
    if (middle_of(edges, block) <= bin)
      after = block + 1;
    else
      end = block;
  }
  if (after == blocks) return gains[blocks - 1];
  const uint from = after > 0 ? middle_of(edges, after - 1) : 0;
  const float before = after > 0 ? gains[after - 1] : 0;
  return before + (gains[after] - before) / (middle_of(edges, after) - from) * (bin - from);
}

/// Leaves the conjugate of one side of the spectrum, so that the real part of its forward transform is the series.
KERNEL(GROUP_SIZE)
whiten(uint blocks, __global const uint* edges, __global const float* gains, uint points, float to_unit_cells,
       __global float2* spectra, __global float* powers) {
  const uint bin = get_global_id(0), series = get_group_id(1), last = points / 2;
  if (bin >= points) return;
  float2 value = 0;
  if (bin <= last) {
    value = spectra[(size_t)series * points + bin] * gain_at(bin, blocks, edges, gains + series * blocks);
    if (power_of(value) > POWER_KNEE) value *= pow(POWER_KNEE / power_of(value), 7.0f / 16);
    powers[(size_t)series * (last + 1) + bin] = power_of(value);
  }
  spectra[(size_t)series * points + bin] = conjugate(value) * (bin == last ? to_unit_cells : 2 * to_unit_cells);
}

KERNEL(GROUP_SIZE)
sum_harmonics(__global const HarmonicStage* stages, uint end, uint stride, __global const float* powers,
              uint first_trial, float leniency, __global uint* scores) {
  const uint top = get_global_id(0), most = 1 << (HARMONIC_STAGES - 1);
  if (top >= end) return;
  powers += get_group_id(1) * stride;
  float sum = 0;
  UNROLLED(s, HARMONIC_STAGES) {
    // The even harmonics are the stage before's.
    for (uint step = most >> s; step <= most; step += 2 * most >> s) sum += powers[(top * step + most / 2) / most];
    const float ratio = sum * (leniency / stages[s].bar);
    if (ratio >= 1 && top >= stages[s].first && top < stages[s].end)
      raise_score(scores + stages[s].first_score, top - stages[s].first, ratio, first_trial + get_group_id(1));
  }
}

KERNEL(GROUP_SIZE)
take_real(uint cells, uint points, __global const float2* from, uint stride, __global float* series) {
  const uint cell = get_global_id(0);
  if (cell < cells) series[get_group_id(1) * stride + cell] = from[get_group_id(1) * points + cell].x;
}

/// The next level follows this one.
KERNEL(GROUP_SIZE) halve_series(uint first, uint count, uint stride, __global float* series) {
  const uint cell = get_global_id(0);
  series += get_group_id(1) * stride + first;
  if (cell < count / 2) series[count + cell] = (series[2 * cell] + series[2 * cell + 1]) * M_SQRT1_2_F;
}
