// All of conditioning in one kernel, for frames that one work-group can transform. A launch costs the host more time
// than any of these steps costs the device.
//
// The frame stays in registers from the ring to its spectrum, and from there to the bank. Lanes beyond the first only
// repeat its work.

#define LENGTH (1 << LOG_LENGTH)
#define SHARE ((LENGTH + GROUP_SIZE - 1) / GROUP_SIZE)
#define BLOCKS (LENGTH / BLOCK_SAMPLES)

/// Neighbouring segments start in different banks of local memory.
INLINE uint skewed(uint k) { return k + k / 32; }

typedef union {
  float2 tile[LOCAL_BYTES / sizeof(float2)];
  float8 sums[GROUP_SIZE + SUM_TEAMS];
  struct {
    float2 sums[GROUP_SIZE];
    float powers[LENGTH + LENGTH / 32];
  } hann;
  struct {
    float powers[LENGTH + LENGTH / 32], blocks[BLOCKS], gains[BLOCKS];
    uint count;
  } impulses;
  Estimate estimate;
} Memory;

INLINE void transform_into(__global float2* bins, float2* v, __local Memory* memory) {
  transform(v, memory->tile, my_thread(), true);
  if (my_lane() == 0) UNROLLED(i, POINTS) bins[my_thread() + i * THREADS] = v[i];
}

/// Leaves the cleaned samples in `v`.
INLINE Survey survey_frame(const FrameJob* job, Cut cut, __global const float* window, float2* v,
                           __local Memory* memory) {
  read_samples(job, cut, my_thread(), THREADS, POINTS, v);
  Survey survey = {(float2)(0), INFINITY, (float8)(0)};
  uint round = first_round_of(job);
  do {
    const float8 sums = sum_samples(job, &survey, round, window, my_thread(), THREADS, POINTS, LENGTH, v);
    conclude(&survey, job, round, group_sum(my_lane() == 0 ? sums : (float8)(0), memory->sums));
  } while (++round < kRounds);
  UNROLLED(i, POINTS) v[i] = cleaned(job, &survey, v[i]);
  return survey;
}

/// A work-item takes each block. Returns the share of them that were impulses.
INLINE float limit_impulses(const FrameJob* job, Cut cut, const Survey* survey, float2* v, __local Memory* memory) {
  const uint me = get_local_id(0);
  SYNC_LOCAL();
  if (my_lane() == 0) UNROLLED(i, POINTS) memory->impulses.powers[skewed(my_thread() + i * THREADS)] = power_of(v[i]);
  if (me == 0) memory->impulses.count = 0;
  SYNC_LOCAL();
  float power = 0;
  if (me < BLOCKS) {
    UNROLLED(i, BLOCK_SAMPLES) power += memory->impulses.powers[skewed(me * BLOCK_SAMPLES) + i];
    memory->impulses.blocks[me] = power /= BLOCK_SAMPLES;
  }
  SYNC_LOCAL();
  if (me < BLOCKS) {
    bool is_brief;
    const float level = local_level_around(job, memory->impulses.blocks, 1, me, &is_brief);
    float2 products = 0, before = 0;
    for (uint i = 0; i < (level != power ? BLOCK_SAMPLES : 0); ++i) {
      const float2 x = cleaned(job, survey, sample_at(cut, me * BLOCK_SAMPLES + i));
      products += times(x, conjugate(before));
      before = x;
    }
    const float limited = limited_power(power, level, is_brief, correlation_of(products, power));
    memory->impulses.gains[me] = limited != power ? sqrt(limited / power) : 1;
    if (limited != power) atomic_inc(&memory->impulses.count);
  }
  SYNC_LOCAL();
  const uint count = memory->impulses.count;
  if (count > 0) UNROLLED(i, POINTS) v[i] *= memory->impulses.gains[(my_thread() + i * THREADS) / BLOCK_SAMPLES];
  return (float)count / BLOCKS;
}

/// A team sums each segment. Its bins pass through local memory, so that the group reads the spectrum in order.
INLINE void measure_segments(const FrameJob* job, uint team, __global const float2* spectrum,
                             __global const uint* edges, __global const uint* places, float hann_exposure,
                             __global Record* record, __local Memory* memory) {
  const uint me = get_local_id(0), member = me % team, segment = me / team;
  const uint first = edges[min(segment, job->segments)] + member, end = edges[min(segment + 1, job->segments)];
  float powers[SHARE];
  UNROLLED(i, SHARE) powers[i] = hann_power(job, spectrum, places, (me + i * GROUP_SIZE) % LENGTH);
  UNROLLED(i, SHARE) if (me < LENGTH) memory->hann.powers[skewed(me + i * GROUP_SIZE)] = powers[i];
  SYNC_LOCAL();
  float2 sums = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint b = first; b < end; b += team) sums += counted(memory->hann.powers[skewed(transform_bin(b, LENGTH))]);
  sums = team_sum(sums, team, memory->hann.sums);
  if (member == 0 && segment < job->segments) record->levels[segment] = level_of(sums, hann_exposure);
}

/// A frame's estimate needs the frames before it measured, so a job of several frames takes one launch that
/// `measures` and one that `flattens`. A job of one frame may also leave its samples to be unpacked here. One kernel
/// does both, so that a frame is rounded alike however the stream is cut.
KERNEL(GROUP_SIZE)
condition(FrameJob whole, __global const uint4* origins, uint measures, uint flattens, uint team, UnpackJob unpacking,
          __global const uint* wire, __global float2* ring, __global const float* window, __global float2* spectra,
          __global const uint* edges, __global const uint* places, __global const float* segment_share,
          __global const float2* carrier, __global Record* history, __global float2* frames, __global uint* summary) {
  __local Memory memory;
  const uint item = get_group_id(0);
  __global float2* spectrum = spectra + (size_t)item * LENGTH;
  FrameJob job = located(&whole, origins, item);
  job.length = LENGTH;
  float2 v[POINTS];
  if (measures) {
    unpack_samples(unpacking, item, 0, unpacking.samples, wire, ring, summary);
    SYNC_ALL();
    const Cut cut = cut_of(&job, ring, item);
    const Survey survey = survey_frame(&job, cut, window, v, &memory);
    const float8 sums = survey.sums;
    const float excised = LIMITS_IMPULSES ? limit_impulses(&job, cut, &survey, v, &memory) : 0;
    if (get_local_id(0) == 0) store_survey(&job, item, sums, excised, history, summary);
    transform_into(spectrum, v, &memory);
    SYNC_ALL();
    measure_segments(&job, team, spectrum, edges, places, sums.HANN_EXPOSURE, history + record_index(&job, item, 0),
                     &memory);
    SYNC_ALL();
  }
  if (flattens) {
    estimate_noise(&job, item, history, segment_share, &memory.estimate, report_of(&job, summary, item));
    if (carrier) {
      flatten_for_trials(&job, item, (uint2)(0, LENGTH), spectrum, places, &memory.estimate, carrier, frames);
    } else {
      UNROLLED(i, POINTS) v[i] = point_to_invert(&job, spectrum, places, &memory.estimate, my_thread() + i * THREADS);
      transform_into(frames + (size_t)(job.first_item + item) * LENGTH, v, &memory);
    }
  }
}
