// The steps of kernels/host/running_baseline.cpp. A job's tables are [frame][channel].

#define LANES 32
#define TEAMS (GROUP_SIZE / LANES)

/// Mirrors BaselineJob in running_baseline.cpp.
typedef struct {
  uint ring_spectra, ring_channels, first_spectrum, first_channel;
  uint channels, spectra, frames, first_report, report_step;
  /// The laps of the relay that have begun since the job before, up to 2, and the first frame's place in its lap.
  uint new_laps, lap_frame, excises, removes_common;
  float clip, frame_clip, loud;
} BaselineJob;

/// A plane, and where the job's first cell goes in its rows.
typedef struct {
  uint stride, length, first;
} Plane;

typedef struct {
  float frames, mean, variance, scatter, odd_frames;
} Channel;

INLINE __global const float* spectrum_of(const BaselineJob* job, __global const float* ring, uint spectrum) {
  const uint place = job->first_spectrum + spectrum;
  return ring + (size_t)(place < job->ring_spectra ? place : place - job->ring_spectra) * job->ring_channels +
         job->first_channel;
}

/// For every work-item of the group.
INLINE float4 group_sum(float4 mine, __local float4* values) {
  const uint me = get_local_id(0);
  SYNC_LOCAL();
  values[me] = mine;
  SYNC_LOCAL();
  if (me < 16) {
    for (uint i = me + 16; i < GROUP_SIZE; i += 16) mine += values[i];
    values[me] = mine;
  }
  SYNC_LOCAL();
  float4 sum = 0;
  for (uint i = 0; i < 16; ++i) sum += values[i];
  return sum;
}

/// Gives each channel's count, mean and variance.
KERNEL(GROUP_SIZE) measure_channels(BaselineJob job, __global const float* ring, __global float4* measures) {
  const uint channel = get_global_id(0), frame = get_group_id(1);
  if (channel >= job.channels) return;
  float count = 0, mean = 0, squares = 0;
  for (uint first = frame * job.spectra; first < (frame + 1) * job.spectra; first += 8) {
    float powers[8];
    UNROLLED(i, 8) powers[i] = spectrum_of(&job, ring, first + i)[channel];
    UNROLLED(i, 8) {
      const float power = isnan(powers[i]) ? mean : powers[i], step = power - mean;
      count += isnan(powers[i]) ? 0 : 1;
      mean += step / fmax(count, 1);
      squares += step * (power - mean);
    }
  }
  measures[(size_t)frame * job.channels + channel] = (float4)(count, mean, squares / fmax(count - 1, 1), 0);
}

INLINE float follow(Channel* c, float count, float mean, float variance, float frame_clip) {
  float weight = 1;
  if (c->frames > 0) {
    const float white = c->variance / count * (1 + 1 / c->frames);
    const float limit = BASELINE_SIGMAS * sqrt(white * fmax(c->scatter, 1));
    const float step = clamp(mean - c->mean, -limit, limit), most_ratio = 2 + VARIANCE_SAMPLES / count;
    weight = 1 / fmax(fabs(mean - c->mean) / limit * (BASELINE_SIGMAS / frame_clip), 1);
    const bool is_odd =
        fabs(step) == limit || variance > most_ratio * c->variance || most_ratio * variance < c->variance;
    c->odd_frames = is_odd ? c->odd_frames + 1 : 0;
    c->scatter += (step * step / white - c->scatter) / fmin(c->frames + SCATTER_PRIOR, BASELINE_FRAMES);
    c->frames = fmin(c->frames + 1, BASELINE_FRAMES);
    c->mean += step / c->frames;
    c->variance += (fmin(variance, most_ratio * c->variance) - c->variance) / c->frames;
  }
  if (c->frames > 0 && c->odd_frames <= CHANGED_FRAMES) return weight;
  *c = (Channel){1, mean, variance, c->scatter, 0};
  return 1;
}

/// Turns the measures into each channel's count, baseline, scale and scatter. `channels` is [used, learning][channel].
KERNEL(GROUP_SIZE)
follow_channels(BaselineJob job, __global const uchar* usable, __global Channel* channels, __global float4* measures) {
  const uint channel = get_global_id(0);
  if (channel >= job.channels) return;
  const Channel fresh = {0, 0, 0, 1, 0};
  Channel c = fresh, learning = fresh;
  if (job.new_laps < 2) c = channels[job.new_laps * job.channels + channel];
  if (job.new_laps == 0) learning = channels[job.channels + channel];
  for (uint frame = 0; frame < job.frames; ++frame) {
    if (frame > 0 && (job.lap_frame + frame) % LAP_FRAMES == 0) {
      c = learning;
      learning = fresh;
    }
    const size_t i = (size_t)frame * job.channels + channel;
    const float4 measure = measures[i];
    const bool is_live = usable[channel] && measure.z > LEAST_VARIANCE;
    if (is_live) follow(&learning, measure.x, measure.y, measure.z, job.frame_clip);
    const float weight = is_live ? follow(&c, measure.x, measure.y, measure.z, job.frame_clip) : 0;
    measures[i] = (float4)(measure.x, c.mean, is_live ? weight / sqrt(c.variance) : 0, c.scatter);
  }
  channels[channel] = c;
  channels[job.channels + channel] = learning;
}

/// Gives the baseline and the scale, which is 0 for a channel that is left out, and counts those that are kept.
KERNEL(GROUP_SIZE)
weigh_channels(BaselineJob job, __global const uchar* usable, __global const float4* measures, __global float2* weights,
               __global float* kept_channels, __global float* summary) {
  __local float4 scratch[GROUP_SIZE];
  const uint frame = get_group_id(0);
  measures += (size_t)frame * job.channels;
  weights += (size_t)frame * job.channels;
  float limit = NO_LIMIT, live = 0;
  // The scatter and the count of the channels that are kept, and the values and the count of those not masked.
  float4 sums;
  for (int round = 0; round < RESTLESS_ROUNDS; ++round) {
    sums = 0;
    for (uint c = get_local_id(0); c < job.channels; c += GROUP_SIZE) {
      const float4 measure = measures[c];
      const bool is_kept = measure.z != 0 && measure.w <= limit;
      sums += (float4)(is_kept ? measure.w : 0, is_kept ? 1.0f : 0.0f, usable[c] * measure.x, (float)usable[c]);
      if (round + 1 == RESTLESS_ROUNDS) weights[c] = (float2)(measure.y, is_kept ? measure.z : 0);
    }
    sums = group_sum(sums, scratch);
    if (round == 0) live = sums.y;
    if (job.excises) limit = RESTLESS_RATIO * fmax(sums.x / fmax(sums.y, 1), 1);
  }
  if (get_local_id(0) > 0) return;
  kept_channels[frame] = fmax(sums.y, 1);
  summary += job.first_report + frame * job.report_step;
  summary[0] = sums.z / sums.w / job.spectra;
  summary[1] = (live - sums.y) / sums.w;
}

INLINE float normalised(float power, float2 weight, float clip) {
  const float value = (power - weight.x) * weight.y;
  return isnan(value) ? 0 : clamp(value, -clip, clip);
}

/// A team for each spectrum gives what its channels have in common, its gain, and the mean of its cubes.
KERNEL(GROUP_SIZE)
sum_spectra(BaselineJob job, __global const float* ring, __global const float2* weights,
            __global const float* kept_channels, __global float4* spectra) {
  __local float4 scratch[GROUP_SIZE];
  const uint me = get_local_id(0), spectrum = get_global_id(0) / LANES, frame = spectrum / job.spectra;
  __global const float* powers = spectrum_of(&job, ring, spectrum);
  weights += (size_t)frame * job.channels;
  float4 sums = 0;
  for (uint first = me % LANES; first < job.channels; first += LOADS_IN_FLIGHT * LANES) {
    float values[LOADS_IN_FLIGHT];
    IN_ROUND(i) {
      const uint c = min(first + i * LANES, job.channels - 1);
      values[i] = normalised(powers[c], weights[c], job.clip);
    }
    IN_ROUND(i) {
      const float x = first + i * LANES < job.channels ? values[i] : 0;
      sums += (float4)(x, x * x, x * x * x, 0);
    }
  }
  scratch[me] = sums;
  SYNC_LOCAL();
  if (me % LANES > 0) return;
  for (uint i = 1; i < LANES; ++i) sums += scratch[me + i];
  const float kept = kept_channels[frame], common = job.removes_common ? sums.x / kept : 0;
  const float loudness = job.removes_common ? (sums.y / kept - common * common) / job.loud : 0;
  spectra[spectrum] =
      (float4)(common, 1 / sqrt(kept) / fmax(loudness, 1), sums.z / kept, common * sqrt(kept) / job.channels);
}

KERNEL(GROUP_SIZE) report_skewness(BaselineJob job, __global const float4* spectra, __global float* summary) {
  __local float4 scratch[GROUP_SIZE];
  const uint frame = get_group_id(0);
  float4 sums = 0;
  for (uint s = get_local_id(0); s < job.spectra; s += GROUP_SIZE) sums += spectra[frame * job.spectra + s];
  sums = group_sum(sums, scratch);
  if (get_local_id(0) == 0) summary[job.first_report + frame * job.report_step + 2] = sums.z / job.spectra;
}

INLINE size_t cell_of(Plane plane, uint row, uint cell) {
  const uint place = plane.first + cell;
  return (size_t)row * plane.stride + (place < plane.length ? place : place - plane.length);
}

/// Turns a tile of TILE_SPECTRA by LANES channels into rows. The row after the last channel is what they had in common.
KERNEL(GROUP_SIZE)
make_rows(BaselineJob job, __global const float* ring, __global const float2* weights, __global const float4* spectra,
          Plane plane, __global float* cells) {
  __local float tile[LANES][TILE_SPECTRA + 1];
  const uint lane = get_local_id(0) % LANES, team = get_local_id(0) / LANES;
  const uint first_row = get_group_id(0) * LANES, first = get_group_id(1) * TILE_SPECTRA,
             end = job.frames * job.spectra;
  const uint channel = min(first_row + lane, job.channels - 1);
  UNROLLED(i, TILE_SPECTRA / TEAMS) {
    const uint s = min(first + team + i * TEAMS, end - 1);
    const float2 weight = weights[(size_t)(s / job.spectra) * job.channels + channel];
    const float4 spectrum = spectra[s];
    const float value = normalised(spectrum_of(&job, ring, s)[channel], weight, job.clip);
    tile[lane][team + i * TEAMS] =
        first_row + lane < job.channels ? (value - (weight.y != 0 ? spectrum.x : 0)) * spectrum.y : spectrum.w;
  }
  SYNC_LOCAL();
  for (uint row = team; row < LANES && first_row + row <= job.channels; row += TEAMS) {
    UNROLLED(i, TILE_SPECTRA / LANES) {
      const uint s = lane + i * LANES;
      if (first + s < end) cells[cell_of(plane, first_row + row, first + s)] = tile[row][s];
    }
  }
}

/// A team for each row makes `count` cells of a coarser plane.
KERNEL(GROUP_SIZE)
halve_rows(uint rows, uint count, Plane fine, __global const float* from, Plane coarse, __global float* to) {
  const uint row = get_global_id(0) / LANES, first = get_group_id(1) * HALVED_CELLS + get_local_id(0) % LANES;
  if (row >= rows) return;
  float2 pairs[HALVED_CELLS / LANES];
  UNROLLED(i, HALVED_CELLS / LANES)
  pairs[i] = *(__global const float2*)(from + cell_of(fine, row, 2 * min(first + i * LANES, count - 1)));
  UNROLLED(i, HALVED_CELLS / LANES) {
    if (first + i * LANES < count)
      to[cell_of(coarse, row, first + i * LANES)] = (pairs[i].x + pairs[i].y) * M_SQRT1_2_F;
  }
}
