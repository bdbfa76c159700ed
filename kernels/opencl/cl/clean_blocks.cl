// The steps of kernels/operations/clean_blocks.hpp, around the library's two transforms. A part is one input of one
// frame, and is the second dimension of every launch.

#define HOP (HOP_BLOCKS * BLOCK_LENGTH / 2)
#define LEAD (BLOCK_LENGTH / 2 + FAR_RUNS * RUN_SAMPLES)
#define FRAME_RUNS ((HOP + 2 * LEAD) / RUN_SAMPLES)
#define FRAME_BINS ((HOP_BLOCKS + 1) * BLOCK_LENGTH)

INLINE float2 sample_of(__global const float2* ring, uint mask, uint first, uint part, uint n) {
  return ring[part % INPUTS * (mask + 1UL) + ((first + part / INPUTS * HOP + n) & mask)];
}

/// runs[part][run] is its power, and how many of its samples are missing.
KERNEL(GROUP_SIZE) measure_runs(__global const float2* ring, uint mask, uint first, __global float2* runs) {
  const uint run = get_global_id(0), part = get_global_id(1);
  if (run >= FRAME_RUNS) return;
  float2 sum = 0;
  for (uint n = 0; n < RUN_SAMPLES; ++n) {
    const float2 x = sample_of(ring, mask, first, part, run * RUN_SAMPLES + n);
    sum += isnan(x.x) ? (float2)(0, 1) : (float2)(power_of(x), 0);
  }
  runs[part * FRAME_RUNS + run] = sum;
}

/// The most power that a sample of the run may have.
INLINE float impulse_limit(__global const float2* run) {
  const float louder_side = max(min(run[-NEAR_RUNS].x, run[-FAR_RUNS].x), min(run[NEAR_RUNS].x, run[FAR_RUNS].x));
  const bool is_loud = IMPULSE_RATIO > 0 && run->x > IMPULSE_RATIO * louder_side;
  return is_loud ? IMPULSE_RATIO * louder_side / RUN_SAMPLES : FLT_MAX;
}

KERNEL(GROUP_SIZE)
window_blocks(__global const float2* ring, uint mask, uint first, __global const float2* runs,
              __global const float* window, __global float2* blocks) {
  const uint point = get_global_id(0), part = get_global_id(1);
  if (point >= FRAME_BINS) return;
  const uint n = FAR_RUNS * RUN_SAMPLES + point / BLOCK_LENGTH * (BLOCK_LENGTH / 2) + point % BLOCK_LENGTH;
  const float2 x = sample_of(ring, mask, first, part, n);
  const bool is_zero = isnan(x.x) || power_of(x) > impulse_limit(runs + part * FRAME_RUNS + n / RUN_SAMPLES);
  blocks[(size_t)part * FRAME_BINS + point] = is_zero ? (float2)(0) : x * window[point % BLOCK_LENGTH];
}

KERNEL(GROUP_SIZE) measure_levels(__global const float2* blocks, __global float* levels) {
  const uint bin = get_global_id(0), part = get_global_id(1);
  if (bin >= BLOCK_LENGTH) return;
  __global const float2* own = blocks + (size_t)part * FRAME_BINS + bin;
  float least = FLT_MAX;
  for (uint quarter = 0; quarter < 4; ++quarter) {
    uint bits = 0;
    for (uint block = 0; block < HOP_BLOCKS / 4; ++block, own += BLOCK_LENGTH)
      bits += as_uint(power_of(*own)) / (HOP_BLOCKS / 4);
    least = min(least, as_float(bits));
  }
  levels[part * BLOCK_LENGTH + bin] = least;
}

/// The largest of the levels that have at most half of the others under them.
INLINE float median_near(__global const float* levels, uint bin) {
  float median = 0;
  for (uint i = 0; i <= 2 * MEDIAN_REACH; ++i) {
    const float level = levels[(bin + i - MEDIAN_REACH) % BLOCK_LENGTH];
    uint under = 0;
    for (uint j = 0; j <= 2 * MEDIAN_REACH; ++j) under += levels[(bin + j - MEDIAN_REACH) % BLOCK_LENGTH] < level;
    if (under <= MEDIAN_REACH) median = max(median, level);
  }
  return median;
}

/// It leaves the blocks conjugated, so that a forward transform undoes the first.
KERNEL(GROUP_SIZE)
notch_blocks(__global const float* levels, __global const uchar* treatments, __global float2* blocks,
             __global float2* spectra, __global float* floors, __global float* notched) {
  const uint bin = get_global_id(0), part = get_global_id(1), own = part * BLOCK_LENGTH + bin;
  if (bin >= BLOCK_LENGTH) return;
  const float floor_level = median_near(levels + part * BLOCK_LENGTH, bin) / MEDIAN_LEVEL;
  if (bin % FLOOR_BINS == 0) floors[own / FLOOR_BINS] = floor_level;
  const bool is_loud = treatments[bin] == NOTCHED_IF_LOUD && levels[own] > CARRIER_RATIO * floor_level;
  const float gain = is_loud ? floor_level / levels[own] : treatments[bin] == MASKED ? 0.0f : 1.0f;
  notched[own] = is_loud ? 1 - gain : 0.0f;
  for (uint block = 0; block <= HOP_BLOCKS; ++block) {
    const size_t at = (size_t)part * FRAME_BINS + block * BLOCK_LENGTH + bin;
    const float2 value = blocks[at] * gain;
    spectra[at] = value;
    blocks[at] = conjugate(value);
  }
}

KERNEL(GROUP_SIZE)
add_blocks(__global const float2* blocks, __global const float* window, __global float2* clean, uint mask, uint first) {
  const uint n = get_global_id(0), part = get_global_id(1), late = n % (BLOCK_LENGTH / 2) + BLOCK_LENGTH / 2;
  __global const float2* earlier = blocks + (size_t)part * FRAME_BINS + n / (BLOCK_LENGTH / 2) * BLOCK_LENGTH + late;
  clean[part % INPUTS * (mask + 1UL) + ((first + part / INPUTS * HOP + n) & mask)] =
      conjugate(earlier[0] * window[late] + earlier[BLOCK_LENGTH / 2] * window[late - BLOCK_LENGTH / 2]);
}

/// A group to a part. `shares` mirrors FrameShares.
KERNEL(GROUP_SIZE)
count_shares(__global const float2* ring, uint mask, uint first, __global const float2* runs,
             __global const float* notched, __global float2* shares) {
  __local float2 values[GROUP_SIZE];
  const uint me = get_local_id(0), part = get_global_id(1);
  float2 sum = 0;
  for (uint run = me; run < HOP / RUN_SAMPLES; run += GROUP_SIZE) {
    __global const float2* own = runs + part * FRAME_RUNS + LEAD / RUN_SAMPLES + run;
    const float limit = impulse_limit(own);
    sum.x += own->y / HOP;
    for (uint n = 0; limit < FLT_MAX && n < RUN_SAMPLES; ++n)
      sum.y += power_of(sample_of(ring, mask, first, part, LEAD + run * RUN_SAMPLES + n)) > limit ? 1.0f / HOP : 0.0f;
  }
  for (uint bin = me; bin < BLOCK_LENGTH; bin += GROUP_SIZE) sum.y += notched[part * BLOCK_LENGTH + bin] / BLOCK_LENGTH;
  sum = team_sum(sum, GROUP_SIZE, values);
  if (me == 0) shares[part] = (float2)(1 - sum.x, sum.y);
}
