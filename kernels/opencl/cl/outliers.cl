// Statistics that outliers do not move, and the cells of a frame, as kernels/host/outliers.cpp. A missing value is NaN.

#define BLOCK 32
#define LANES 32
#define MISSING as_float(0x7FC00000)

INLINE float value_of_rank(const float* values, int rank) {
  float found = -MAXFLOAT;
  for (int i = 0; i < BLOCK; ++i) {
    int below = 0;
    for (int j = 0; j < BLOCK; ++j) below += values[j] < values[i] ? 1 : 0;
    if (below <= rank && values[i] > found) found = values[i];
  }
  return found;
}

INLINE float mean_within(const float* terms, const float* distances, float reach) {
  float sum = 0, count = 0;
  for (int i = 0; i < BLOCK; ++i) {
    if (distances[i] <= reach) sum += terms[i], ++count;
  }
  return sum / count;
}

/// The centre and the spread. It spoils the values.
INLINE float2 robust_centre(float* values) {
  int count = 0;
  for (int i = 0; i < BLOCK; ++i) {
    count += isnan(values[i]) ? 0 : 1;
    // A missing value must rank last. NVIDIA's compiler lets a NaN through the comparisons.
    if (isnan(values[i])) values[i] = MAXFLOAT;
  }
  if (count == 0) return (float2)(MISSING, 0);
  const float median = value_of_rank(values, count / 2);
  float distances[BLOCK];
  for (int i = 0; i < BLOCK; ++i) distances[i] = fabs(values[i] -= median);
  const float spread =
      mean_within(distances, distances, value_of_rank(distances, (3 * count - 1) / 4)) / TRIMMED_DISTANCE;
  return (float2)(median + mean_within(values, distances, SERIES_LIMIT * spread), 2 * count >= BLOCK ? spread : 0);
}

INLINE float tamed(float deviations, float limit) {
  const float size = fabs(deviations);
  return size > limit ? copysign(fmax(1.0f, limit * (limit / size) * (limit / size)), deviations) : deviations;
}

/// The sum over each `team` neighbouring work-items, for all of them. The whole group calls this.
INLINE float2 shared_sum(float2 mine, uint team, __local float2* values) {
  const uint me = get_local_id(0);
  const float2 sum = team_sum(mine, team, values);
  SYNC_LOCAL();
  values[me] = sum;
  SYNC_LOCAL();
  mine = values[me - me % team];
  SYNC_LOCAL();
  return mine;
}

/// Of `count` values, or of the powers of as many complex ones. The whole group calls this.
INLINE float trimmed_mean(__global const float* values, uint count, bool are_complex, float cut, __local float2* sums) {
  float mean = 0;
  for (int round = 0; round <= TRIM_ROUNDS; ++round) {
    const float limit = round == 0 ? MAXFLOAT : cut * mean;
    float2 mine = 0;
    for (uint i = get_local_id(0); i < count; i += GROUP_SIZE) {
      const float value = are_complex ? power_of(vload2(i, values)) : values[i];
      if (value > 0 && value < limit) mine += (float2)(round == 0 ? log(value) : value, 1);
    }
    const float2 all = shared_sum(mine, GROUP_SIZE, sums);
    mean = all.x / fmax(all.y, 1.0f);
    if (round == 0) mean = exp(mean);
  }
  return mean;
}

/// Mirrors period_bank.cpp. `cells` are those of one frame.
typedef struct {
  uint ring_spectra, ring_channels, first_spectrum, first_channel;
  uint channels, average, cells, frames, seed;
} CellJob;

INLINE float2 sampled_centre(const CellJob* job, uint frame, __global const float* values, uint stride) {
  const uint stretch = job->cells / BLOCK, seed = job->seed + frame * job->cells * job->average;
  float sample[BLOCK];
  for (uint i = 0; i < BLOCK; ++i) {
    const uint mixed = (seed + i) * 0x9E3779B9U;
    sample[i] =
        values[(frame * job->cells + i * stretch + ((mixed ^ mixed >> 15) * 0x85EBCA6BU >> 16) % stretch) * stride];
  }
  return robust_centre(sample);
}

KERNEL(GROUP_SIZE) average_spectra(CellJob job, __global const float* ring, __global float* cells) {
  const uint value = get_global_id(0), cell = value / job.channels;
  if (cell >= job.frames * job.cells) return;
  ring += job.first_channel + value % job.channels;
  float sum = 0;
  for (uint s = 0, place = (job.first_spectrum + cell * job.average) % job.ring_spectra; s < job.average; ++s) {
    sum += ring[(size_t)place * job.ring_channels];
    place = place + 1 < job.ring_spectra ? place + 1 : 0;
  }
  cells[value] = sum * (1.0f / job.average);
}

/// A group for each frame of one channel.
KERNEL(GROUP_SIZE) count_valid(CellJob job, __global const float* cells, uint first_share, __global float* summary) {
  __local float2 sums[GROUP_SIZE];
  const uint frame = get_group_id(0);
  float2 valid = 0;
  for (uint i = get_local_id(0); i < job.cells; i += GROUP_SIZE) valid.x += isnan(cells[frame * job.cells + i]) ? 0 : 1;
  valid = team_sum(valid, GROUP_SIZE, sums);
  if (get_local_id(0) == 0) summary[first_share + 2 * frame] = valid.x / job.cells;
}

/// A channel that is left alone gets a spread of 0.
KERNEL(GROUP_SIZE)
centre_channels(CellJob job, __global const uchar* usable, __global const float* cells, __global float2* centres) {
  const uint channel = get_global_id(0), frame = get_group_id(1);
  if (channel >= job.channels) return;
  const float2 robust = sampled_centre(&job, frame, cells + channel, job.channels);
  centres[frame * job.channels + channel] = (float2)(robust.x, usable[channel] ? robust.y : 0);
}

INLINE float deviations_of(float value, float2 robust) {
  return robust.y > 0 ? (value - robust.x) * (1 / robust.y) : 0;
}

/// A team for each spectrum. It leaves the spectrum's mean in the first of its `commons`.
KERNEL(GROUP_SIZE)
limit_spectra(CellJob job, __global const float2* centres, __global float* cells, __global float2* commons) {
  __local float2 sums[GROUP_SIZE];
  const uint cell = get_global_id(0) / LANES, lane = get_local_id(0) % LANES;
  centres += cell / job.cells * job.channels;
  cells += cell * job.channels;
  float2 counts = 0;
  for (uint c = lane; c < job.channels; c += LANES)
    counts += (float2)(fabs(deviations_of(cells[c], centres[c])) > CHANNEL_LIMIT ? 1 : 0, centres[c].y > 0 ? 1 : 0);
  counts = shared_sum(counts, LANES, sums);
  float2 sum = 0;
  for (uint c = lane; c < job.channels; c += LANES) {
    float z = deviations_of(cells[c], centres[c]);
    if (fabs(z) > CHANNEL_LIMIT) {
      z = counts.x > IMPULSE_SHARE * counts.y ? tamed(z, CHANNEL_LIMIT) : copysign(CHANNEL_LIMIT, z);
      cells[c] = centres[c].x + centres[c].y * z;
    }
    if (!isnan(z)) sum.x += z;
  }
  sum = team_sum(sum, LANES, sums);
  if (lane == 0) commons[cell] = (float2)(sum.x / fmax(counts.y, 1.0f), 0);
}

/// A group for each frame. The second of a spectrum's `commons` becomes the excess of its mean.
KERNEL(GROUP_SIZE) judge_commons(CellJob job, __global float* commons, uint first_share, __global float* summary) {
  __local float2 sums[GROUP_SIZE];
  const uint frame = get_group_id(0), me = get_local_id(0);
  const float2 common = shared_sum(me == 0 ? sampled_centre(&job, frame, commons, 2) : 0, GROUP_SIZE, sums);
  float2 impulses = 0;
  for (uint cell = frame * job.cells + me; cell < (frame + 1) * job.cells; cell += GROUP_SIZE) {
    const float z = deviations_of(commons[2 * cell], common);
    commons[2 * cell + 1] = (z - tamed(z, COMMON_LIMIT)) * common.y;
    impulses.x += fabs(z) > COMMON_LIMIT ? 1 : 0;
  }
  impulses = team_sum(impulses, GROUP_SIZE, sums);
  if (me == 0) summary[first_share + 2 * frame + 1] = impulses.x / job.cells;
}

KERNEL(GROUP_SIZE)
remove_commons(CellJob job, __global const float2* centres, __global const float2* commons, __global float* cells) {
  const uint value = get_global_id(0), cell = value / job.channels;
  if (cell >= job.frames * job.cells || commons[cell].y == 0) return;
  cells[value] -= commons[cell].y * centres[cell / job.cells * job.channels + value % job.channels].y;
}
