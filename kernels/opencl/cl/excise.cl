// Excision with a launch for each step, as in kernels/host/excision.cpp and kernels/host/level_fit.hpp.

/// What one step leaves for the next. Mirrors kExcisionFloats in exciser.cpp.
typedef struct {
  /// In units of what the estimate expects of noise alone.
  float levels[MAX_SEGMENTS];
  float cell_noise, notched_level, independent_share;
  /// The gains before and from a sample.
  float before, after;
  uint split, has_impulses;
} Excision;

/// The flattened bins are stored backwards.
INLINE uint stored_bin(const FrameJob* job, uint rising) {
  const uint k = transform_bin(rising, job->length);
  return k == 0 ? 0 : job->length - k;
}

/// Exciser::noise_share and FrameLevels::keep_noise. A work-group takes each frame, and a team each piece.
KERNEL(GROUP_SIZE)
keep_noise(FrameJob job, __global const uint4* origins, __global const float2* samples, __global Record* history) {
  __local float2 partial[GROUP_SIZE];
  __local float powers[FRAME_PIECES];
  const uint me = get_local_id(0), team = GROUP_SIZE / FRAME_PIECES, size = job.length / FRAME_PIECES;
  samples += (size_t)get_group_id(0) * job.length + me / team * size;
  float2 sums = 0;
  for (uint n = me % team; n < size; n += team) sums += (float2)(power_of(samples[n]), !are_equal(samples[n], 0));
  sums = team_sum(sums, team, partial);
  if (me % team == 0) powers[me / team] = 2 * sums.y < size ? 0 : sums.x / sums.y;
  SYNC_LOCAL();
  const FrameJob own = located(&job, origins, get_group_id(0));
  if (me != 0 || own.frames_before >= YOUNG_FRAMES) return;
  float quietest = FLT_MAX, sum = 0, weights = 0;
  for (uint i = 0; i < FRAME_PIECES; ++i) {
    if (powers[i] == 0) continue;
    const float weight = pown(sinpi((i + 0.5f) / FRAME_PIECES), 4);
    quietest = fmin(quietest, powers[i]), sum += weight * powers[i], weights += weight;
  }
  const float share = weights > 0 ? quietest * (1 + 2 * rsqrt((float)size)) * weights / sum : 1;
  if (SWAMPED_RATIO * share >= 1) return;
  __global float* levels = history[record_index(&own, get_group_id(0), 0)].levels;
  float2 measured = 0;
  for (uint s = 0; s < job.segments; ++s) measured += (float2)(levels[s], levels[s] > 0);
  const float level = share * measured.x / fmax(measured.y, 1);
  for (uint s = 0; s < job.segments; ++s) levels[s] = levels[s] > 0 ? level : 0;
}

/// A team sums each segment.
KERNEL(GROUP_SIZE)
sum_segments(FrameJob job, uint team, __global const float2* bins, __global const uint* edges,
             __global const float* segment_bins, __global uint* summary, __global Excision* excisions) {
  __local float2 partial[GROUP_SIZE];
  const uint groups = (job.segments * team + GROUP_SIZE - 1) / GROUP_SIZE, item = get_group_id(0) / groups;
  const uint member = get_local_id(0) % team;
  const uint segment = (get_group_id(0) % groups * GROUP_SIZE + get_local_id(0)) / team;
  bins += (size_t)item * job.length;
  float energy = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint b = edges[min(segment, job.segments)] + member; b < edges[min(segment + 1, job.segments)]; b += team) {
    energy += power_of(bins[stored_bin(&job, b)]);
  }
  energy = team_sum((float2)(energy, 0), team, partial).x;
  if (member != 0 || segment >= job.segments) return;
  const FrameReport report = *report_of(&job, summary, item);
  const float valid_share = job.circular ? 1 : (float)max(report.valid_samples, 1U) / job.length;
  const float estimate = valid_share / (job.length * job.total_share * report.noise_ratio);
  excisions[item].levels[segment] = energy / (fmax(segment_bins[segment], 1) * estimate);
}

/// What a frame holds in the middle segment of the signal's band, and how much of it is there.
typedef struct {
  float noise, signal, valid_share;
} Content;

INLINE float gain_for(Content content, float level, float powers, float shape) {
  const float root = 1 + NOTCH_SIGMAS / 3 * rsqrt(fmax(powers * content.valid_share, 1));
  const float limit = content.noise * root * root * root + SPECKLE_MARGIN * content.signal * shape;
  return level > limit ? (content.noise + content.signal * shape) / level : 1;
}

/// Each part of a frame works out every segment's gain, and applies those of its own segments.
KERNEL(GROUP_SIZE)
notch(FrameJob job, __global float2* bins, __global const uint* edges, __global const float* segment_bins,
      __global const float* signal_shape, __global const float* segment_share, __global uint* summary,
      __global Excision* excisions) {
  __local float8 sums[GROUP_SIZE + SUM_TEAMS];
  __local float in_band[MAX_SEGMENTS], energies[MAX_SEGMENTS], gains[MAX_SEGMENTS], ranked[MAX_SEGMENTS];
  const uint me = get_local_id(0), item = get_group_id(0) / job.parts, part = get_group_id(0) % job.parts;
  const bool has_segment = me < job.segments;
  __global FrameReport* report = report_of(&job, summary, item);
  const float level = has_segment ? excisions[item].levels[me] : 0;
  const float powers = has_segment ? segment_bins[me] : 0, shape = has_segment ? signal_shape[me] : 0;
  if (has_segment) in_band[me] = shape >= IN_BAND_SHARE ? level : 0;
  SYNC_LOCAL();
  if (has_segment) {
    uint stronger = 0;
    for (uint s = 0; s < job.segments; ++s) stronger += in_band[s] > in_band[me] | (in_band[s] == in_band[me] & s < me);
    ranked[stronger] = in_band[me];
  }
  SYNC_LOCAL();
  const float noise = clamp(ranked[job.signal_segments / 4], LEAST_FLOOR, 1.0f);
  uint live = 0;
  for (uint s = 0; s < job.segments; ++s) live += in_band[s] > IN_BAND_SHARE * noise;
  const Content content = {noise, fmax(ranked[min(job.signal_segments, live / 2)] - 1, 0),
                           (float)report->valid_samples / job.length};
  float gain = gain_for(content, level, powers, shape);
  if (has_segment) energies[me] = powers * level * gain;
  const float share = has_segment ? segment_share[me] : 0;
  const float excess = group_sum((float8)(share * level * (1 - gain)), sums).s0;
  const bool is_spared = job.circular && excess < LEAST_NOTCHED_SHARE * content.noise * job.total_share;
  float8 mine = 0;
  if (has_segment) {
    float3 near = 0;
    for (uint s = me - min(me, (uint)NOTCH_REACH); s < min(me + NOTCH_REACH + 1, job.segments); ++s) {
      near = (float3)(near.x + energies[s], near.y + segment_bins[s], fmax(near.z, signal_shape[s]));
    }
    gains[me] = gain = is_spared ? 1 : fmin(gain, gain_for(content, near.x / fmax(near.y, 1), near.y, near.z));
    const float left = fmin(level * gain * gain, content.noise);
    mine = (float8)(share * left, powers * left, share * gain, powers * (1 - gain), powers, 0, 0, 0);
  }
  SYNC_LOCAL();
  const float8 all = group_sum(mine, sums);
  if (me == 0 && part == 0 && report->evidence > 0 && report->valid_samples > 0) {
    const float passed = all.s2 / job.total_share;
    const float gathered = job.circular ? job.unfaded_share * report->valid_samples / job.length : 1;
    excisions[item].cell_noise = all.s1 > 0 ? gathered * job.length * all.s0 / all.s1 : 0;
    excisions[item].notched_level = fmin(NOTCHED_LEVEL_MARGIN * all.s0 / (job.total_share * report->noise_ratio), 1);
    excisions[item].independent_share = (all.s4 - all.s3) / job.length;
    report->excised += all.s3 / all.s4;
    report->noise_ratio /= passed * passed;
  }
  bins += (size_t)item * job.length;
  for (uint s = part; s < job.segments; s += job.parts) {
    if (gains[s] == 1) continue;
    for (uint b = edges[s] + me; b < edges[s + 1]; b += GROUP_SIZE) bins[stored_bin(&job, b)] *= gains[s];
  }
}

/// Its mean power, that once impulses are limited, how alike neighbouring samples are, and 1 if none is missing.
typedef struct {
  float power, limited, correlation, is_whole;
} Block;

/// A work-item takes each block.
KERNEL(GROUP_SIZE)
sum_blocks(FrameJob job, __global const uint4* origins, uint items, __global const float2* samples, uint first_item,
           __global const float2* ring, __global uint* summary, __global Block* blocks) {
  const uint count = job.length / BLOCK_SAMPLES, item = get_global_id(0) / count, block = get_global_id(0) % count;
  if (item >= items) return;
  const FrameJob own = located(&job, origins, item);
  samples += (size_t)(first_item + item) * job.length + block * BLOCK_SAMPLES;
  float energy = 0;
  float2 products = 0, before = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint i = 0; i < BLOCK_SAMPLES; ++i) {
    energy += power_of(samples[i]);
    products += times(samples[i], conjugate(before));
    before = samples[i];
  }
  bool is_whole = job.fade_samples == 0 || (block > 0 && block + 1 < count);
  const uint suspects = report_of(&job, summary, item)->valid_samples < job.length ? BLOCK_SAMPLES : 0;
  for (uint i = 0; i < suspects && is_whole; ++i) {
    float2 x;
    read_samples(&job, cut_of(&own, ring, item), block * BLOCK_SAMPLES + i, 1, 1, &x);
    is_whole = !isnan(x.x);
  }
  const float power = energy / BLOCK_SAMPLES;
  const Block made = {power, power, correlation_of(products, power), is_whole};
  blocks[(size_t)item * count + block] = made;
}

/// A work-group takes each frame, and two work-items each part of its profile.
KERNEL(GROUP_SIZE)
follow_level(FrameJob job, uint part_blocks, __global Block* blocks, __global uint* summary,
             __global Excision* excisions, __global float* profiles) {
  __local float2 partial[GROUP_SIZE], sums[PROFILE_PARTS];
  __local uint loudest, impulses;
  __local Levels levels;
  const uint me = get_local_id(0), item = get_group_id(0), part = me / 2, count = job.length / BLOCK_SAMPLES;
  __global FrameReport* report = report_of(&job, summary, item);
  const bool follows = job.notches && report->evidence > 0 && report->valid_samples > 0;
  const float cell_noise = follows ? excisions[item].cell_noise : 0;
  blocks += (size_t)item * count;
  if (me == 0) loudest = impulses = 0;
  SYNC_LOCAL();
  float2 sum = 0;
  float largest = 0;
  for (uint b = part * part_blocks + me % 2; b < min((part + 1) * part_blocks, count); b += 2) {
    bool is_brief;
    const float level = global_level_around(&job, &blocks->power, sizeof(Block) / sizeof(float), b, &is_brief);
    const float power = limited_power(blocks[b].power, level, is_brief, blocks[b].correlation);
    if (power != blocks[b].power) blocks[b].limited = power, atomic_inc(&impulses);
    sum += blocks[b].is_whole * (float2)(power * cell_noise, 1);
    largest = fmax(largest, blocks[b].is_whole * power * cell_noise);
  }
  atomic_max(&loudest, as_uint(largest));
  sum = team_sum(sum, 2, partial);
  if (me % 2 == 0) sums[part] = sum;
  SYNC_ALL();
  if (me == 0) {
    const Profile profile = {sums, (count + part_blocks - 1) / part_blocks,
                             follows ? excisions[item].independent_share : 1,
                             follows ? excisions[item].notched_level : 1, as_float(loudest)};
    Levels fitted = {0, 1, 1};
    if (follows) {
      float3 edges[2] = {(float3)(0), (float3)(0)};
      UNROLLED(side, 2) for (uint i = 0; i < count && edges[side].y < EDGE_BLOCKS; ++i) {
        const Block block = blocks[side == 0 ? i : count - 1 - i];
        edges[side] += block.is_whole * (float3)(block.limited * cell_noise, 1, block.correlation / EDGE_BLOCKS);
      }
      fitted = fit_levels(&job, profile, edges[0], edges[1]);
      report->noise_ratio *= mix(fitted.after, fitted.before, (float)fitted.split / profile.parts);
    }
    levels = fitted;
    report->excised += (float)impulses / count;
    excisions[item].has_impulses = impulses;
    excisions[item].before = rsqrt(fitted.before);
    excisions[item].after = rsqrt(fitted.after);
    excisions[item].split = fitted.split * part_blocks * BLOCK_SAMPLES;
  }
  SYNC_LOCAL();
  if (profiles && me < PROFILE_PARTS) {
    const float level = me < levels.split ? levels.before : levels.after;
    profiles[item * PROFILE_PARTS + me] = sums[me].y > 0 ? block_mean(sums[me]) / level : 1;
  }
}

KERNEL(GROUP_SIZE)
weigh_samples(FrameJob job, __global float2* samples, uint first_item, __global const Block* blocks,
              __global const Excision* excisions) {
  const uint count = job.length / BLOCK_SAMPLES, item = get_group_id(0) / job.parts, split = excisions[item].split;
  const uint2 range = my_part(&job);
  const float before = excisions[item].before, after = excisions[item].after;
  if (before == 1 && after == 1 && !excisions[item].has_impulses) return;
  samples += (size_t)(first_item + item) * job.length;
  blocks += (size_t)item * count;
#pragma unroll LOADS_IN_FLIGHT
  for (uint n = range.x + get_local_id(0); n < range.y; n += GROUP_SIZE) {
    const Block block = blocks[min(n / BLOCK_SAMPLES, count - 1)];
    const bool is_impulse = block.limited != block.power && n / BLOCK_SAMPLES < count;
    samples[n] *= (n < split ? before : after) * (is_impulse ? sqrt(block.limited / block.power) : 1);
  }
}
