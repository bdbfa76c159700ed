// The second half of conditioning: the estimate of kernels/reference/noise.cpp, and flattening. Each part of a frame
// makes the estimate for itself, which is quicker than another launch. A level of 0 stands for none.

/// The weights of a robust mean: 1 within a factor of the median, falling to 0 at a larger one.
typedef struct {
  float median, none, slope;
} Ramp;

INLINE Ramp ramp_about(float median, float sigma) {
  const float full = exp(3.5f * sigma), none = exp(5 * sigma);
  const Ramp ramp = {median, none, 1 / (none - full)};
  return ramp;
}

/// The weighted value, and the weight.
INLINE float2 weigh(Ramp ramp, float value) {
  const float factor = native_divide(fmax(value, ramp.median), fmax(fmin(value, ramp.median), FLT_MIN));
  const float weight = clamp((ramp.none - factor) * ramp.slope, 0.0f, 1.0f) * (value > 0);
  return (float2)(weight * value, weight);
}

INLINE float mean_of(float2 sums) { return sums.y > 0 ? sums.x / sums.y : 0; }

#define LEVELS_PITCH (MAX_SEGMENTS + 1)

/// The robust mean of one segment over the frames in the mask `members`. Positive floats are ordered like their bits,
/// and a bitonic network sorts those in registers.
INLINE float steady_level(__local const float* levels, uint members, float sigma) {
  uint sorted[NOISE_FRAMES], count = 0;
  UNROLLED(f, NOISE_FRAMES) {
    const uint bits = as_uint(levels[f * LEVELS_PITCH]) * (members >> f & 1);
    count += bits != 0;
    sorted[f] = bits - 1;  // Those that are absent go last.
  }
  // Intel's compiler for CPUs crashes on the whole network unrolled.
#pragma unroll LOADS_IN_FLIGHT
  for (int merge = 0; merge < LOG_NOISE_FRAMES; ++merge) UNROLLED(stage, LOG_NOISE_FRAMES) UNROLLED(f, NOISE_FRAMES) {
      const int other = stage == 0 ? f ^ ((2 << merge) - 1) : f ^ (1 << merge >> stage);
      if (other > f) {
        const uint low = min(sorted[f], sorted[other]);
        sorted[other] = max(sorted[f], sorted[other]);
        sorted[f] = low;
      }
    }
  uint median = 0;
  UNROLLED(f, NOISE_FRAMES / 2) median = 2 * f < count ? sorted[f] + 1 : median;
  const Ramp ramp = ramp_about(as_float(median), sigma);
  float2 sums = 0;
  UNROLLED(f, NOISE_FRAMES) sums += weigh(ramp, as_float(sorted[f] + 1));
  return mean_of(sums);
}

// The group's first half works on the steady levels, and its second on this frame's rise over them, with a work-item
// for each segment.
enum Half { kSteady, kRise, kHalves };

/// A value for each segment, and their order. Those without a value come first.
typedef struct {
  /// The value's bits, with the segment in the lowest, which makes every key different.
  uint4 keys[MAX_SEGMENTS / 4];
  float values[MAX_SEGMENTS], sorted[MAX_SEGMENTS];
  uint ranks[MAX_SEGMENTS], count;
} Ranked;

INLINE uint key_for(float value, uint segment) { return as_uint(value) / MAX_SEGMENTS * MAX_SEGMENTS + segment; }

INLINE void enter(__local Ranked* ranked, uint segment, float value) {
  ranked->values[segment] = value = value >= FLT_MIN ? value : 0;
  ((__local uint*)ranked->keys)[segment] = key_for(value, segment);
  if (value > 0) atomic_inc(&ranked->count);
}

INLINE void rank(__local Ranked* ranked, uint segment) {
  const uint key = key_for(ranked->values[segment], segment);
  uint place = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint i = 0; i < MAX_SEGMENTS / 4; ++i) {
    const uint4 below = (ranked->keys[i] - key) >> 31;
    place += below.x + below.y + below.z + below.w;
  }
  ranked->ranks[segment] = place;
  ranked->sorted[place] = ranked->values[segment];
}

/// For a segment counted up to once around the band.
INLINE uint wrapped(uint segment, uint segments) { return segment < segments ? segment : segment - segments; }

/// The robust mean of the segments from `first` to `end`, around the band's ends. Their ranks are gathered as bits, and
/// the median is the bit with half of the others above it.
INLINE float local_level(__local const Ranked* ranked, uint segments, uint first, uint end, float sigma) {
  ulong low = 0, high = 0;
  uint above = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint s = first; s < end; ++s) {
    const uint place = ranked->ranks[wrapped(s, segments)];
    low |= (ulong)(place < 64) << place;
    high |= (ulong)(place >= 64) << place;
    above += ranked->values[wrapped(s, segments)] > 0;
  }
  above /= 2;
  const bool is_high = popcount(high) > above;
  const ulong bits = is_high ? high : low;
  if (!is_high) above -= popcount(high);
  uint median = 0;
  UNROLLED(i, 6) if (popcount(bits >> (median + (32 >> i))) > above) median += 32 >> i;

  const Ramp ramp = ramp_about(ranked->sorted[median + (is_high ? 64 : 0)], sigma);
  float2 sums = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint s = first; s < end; ++s) sums += weigh(ramp, ranked->values[wrapped(s, segments)]);
  return mean_of(sums);
}

#define READERS (GROUP_SIZE / NOISE_FRAMES)

typedef struct {
  float8 sums[GROUP_SIZE + SUM_TEAMS];
  Ranked ranked[kHalves];
  /// The gain at a segment's centre, and its logarithm's change up to the next.
  float2 gains[MAX_SEGMENTS];
  /// [frames back][segment]
  float levels[NOISE_FRAMES * LEVELS_PITCH];
  float totals[NOISE_FRAMES][READERS], weights[NOISE_FRAMES];
  float bandpass[MAX_SEGMENTS];
} Estimate;

/// The whole group calls this. It fills in `levels` and `weights`.
INLINE void read_history(const FrameJob* job, uint item, __global const Record* history, __local Estimate* e) {
  const uint back = get_local_id(0) / READERS, reader = get_local_id(0) % READERS;
  __global const Record* past = history + record_index(job, item, back);
  const float least_total = past->rounding_floor * job->segments, hann_exposure = past->hann_exposure;
  float total = 0;
  UNROLLED(i, MAX_SEGMENTS / READERS) {
    total += e->levels[back * LEVELS_PITCH + reader + i * READERS] = past->levels[reader + i * READERS];
  }
  e->totals[back][reader] = total;
  SYNC_LOCAL();
  if (reader == 0) {
    for (uint i = 1; i < READERS; ++i) total += e->totals[back][i];
    const bool has_noise = back <= job->frames_before && total > least_total;
    e->weights[back] = has_noise ? hann_exposure / (0.375f * job->length) : 0;
  }
  SYNC_LOCAL();
}

/// The whole group calls this. Work-item s sets bandpass[s], which is not yet floored. Meanwhile the group's second
/// half takes the neighbourhoods that run on around the band's ends.
INLINE void smooth_bandpass(const FrameJob* job, float whole_band, float sigma, __local Estimate* e) {
  const uint me = get_local_id(0), segment = me % MAX_SEGMENTS, segments = job->segments, reach = job->flatten_reach;
  const uint below = wrapped(segment + segments - reach, segments), above = wrapped(segment + reach, segments);
  const bool goes_around = me >= MAX_SEGMENTS;
  __local float(*means)[MAX_SEGMENTS] = (__local float(*)[MAX_SEGMENTS])e->levels;  // Those are no longer needed.
  float level = 0;
  if (segment < segments && reach > 0 && (!goes_around || above < 2 * reach)) {
    level = local_level(&e->ranked[kSteady], segments, goes_around ? below : segment - min(segment, reach),
                        goes_around ? below + 2 * reach + 1 : min(segments, segment + reach + 1), sigma);
  }
  means[goes_around][segment] = level;
  SYNC_LOCAL();
  if (me < segments) {
    float4 smooth = fmax((float4)(level, means[0][below], means[0][above], 0),
                         (float4)(means[1][me], means[1][below], means[1][above], 0));
    smooth = smooth > 0 ? smooth : (float4)(whole_band);
    const float bulge = smooth.x / smooth.y * (smooth.x / smooth.z);
    e->bandpass[me] = smooth.x * exp(BULGE_POWER * log(fmin(fmax(bulge, 1), LARGEST_BULGE)));
  }
}

INLINE float counted_rise(float rise, float sigma) { return fmax(1, fmin(rise, 1 + 4 * (rise - 1 - 5 * sigma))); }

/// The whole group calls this. It fills in `gains`, and the report if it is given one.
INLINE void estimate_noise(const FrameJob* job, uint item, __global const Record* history,
                           __global const float* segment_share, __local Estimate* e, __global FrameReport* report) {
  const uint me = get_local_id(0), segment = me % MAX_SEGMENTS, side = me / MAX_SEGMENTS, segments = job->segments;
  __global const Record* current = history + record_index(job, item, 0);
  const float least_level = current->rounding_floor, exposure = current->exposure;
  const float share = job->has_shares && me < segments ? segment_share[me] : 0;
  if (segment == 0) e->ranked[side].count = 0;
  read_history(job, item, history, e);

  float best = 0, weights = 0;
  uint members = 0;
  UNROLLED(f, NOISE_FRAMES) best = fmax(best, e->weights[f]);
  UNROLLED(f, NOISE_FRAMES) {
    const float weight = e->weights[f];
    const uint is_member = weight >= fmax(LEAST_WEIGHT * best, FLT_MIN);
    members |= is_member << f;
    weights += is_member ? weight : 0;
  }
  const float evidence = best + (weights - best) * job->frame_novelty;
  float steady = 0;
  if (side == kSteady) {
    steady = steady_level(e->levels + segment, members, job->segment_sigma);
    enter(&e->ranked[kSteady], segment, steady);
    enter(&e->ranked[kRise], segment, steady > 0 ? e->levels[segment] / fmax(steady, least_level) : 0);
  }
  SYNC_LOCAL();
  __local Ranked* ranked = &e->ranked[side];
  rank(ranked, segment);
  SYNC_LOCAL();

  const float band_sigma = fmax(LEAST_BAND_SIGMA, job->segment_sigma * rsqrt(fmax(evidence, 1)));
  const float median = ranked->sorted[MAX_SEGMENTS - 1 - ranked->count / 2];
  const float2 weighed =
      weigh(ramp_about(median, side == kSteady ? band_sigma : job->segment_sigma), ranked->values[segment]);
  const float8 sums =
      group_sum(side == kSteady ? (float8)(weighed, 0, 0, (float4)(0)) : (float8)(0, 0, weighed, (float4)(0)), e->sums);
  const float rise = mean_of(sums.s23);
  smooth_bandpass(job, mean_of(sums.s01), band_sigma, e);
  const float least =
      fmax(least_level, LEAKAGE_FLOOR * group_sum(me < segments ? e->bandpass[me] : 0, e->sums).s0 / segments);
  const float bandpass = fmax(e->bandpass[min(me, segments - 1)], least);

  const float filtered = share * (steady > 0 ? fmax(steady, least_level) / bandpass : 1);
  const float2 totals = group_sum((float8)(filtered, me < segments ? bandpass : 0, 0, 0, (float4)(0)), e->sums).s01;
  const float sigma = job->segment_sigma * rsqrt(fmax(e->ranked[kRise].count, 1.0f));
  const bool falls = rise > 0 && rise < 1 && job->follows_falls && e->weights[0] >= LEAST_WEIGHT;
  const float change = falls ? 1 / counted_rise(1 / (rise * (1 + sigma)), sigma) : counted_rise(rise, sigma);
  const float remainder = (job->has_shares ? totals.x : 1) * (job->circular ? change : 1);
  const float gathered = job->rows_are_spectra ? exposure
                         : job->circular       ? job->unfaded_share * exposure / job->length
                                               : 1;
  if (me < segments) {
    const float gain = evidence > 0 && exposure > 0 ? rsqrt(remainder * gathered) * rsqrt(bandpass) : 0;
    e->gains[me] = (float2)(gain, 0.5f * log2(bandpass / fmax(e->bandpass[min(me + 1, segments - 1)], least)));
  }
  if (report && me == 0 && evidence > 0) {
    report->evidence = evidence;
    report->noise_floor = totals.y / segments;
    report->noise_ratio = remainder / job->total_share;
  }
  SYNC_LOCAL();
}

/// Stores a bin as phase filters read it: conjugated, times what all trials share, and perhaps even bins first.
INLINE void store_for_trials(const FrameJob* job, uint item, uint k, float2 x, float2 carrier,
                             __global float2* frames) {
  const uint at = job->even_first ? k % 2 * (job->length / 2) + k / 2 : k;
  frames[(size_t)(job->first_item + item) * job->length + at] = times(conjugate(x), carrier);
}

INLINE float2 flattened(const FrameJob* job, __global const float2* spectrum, __global const uint* places,
                        __local const Estimate* estimate, uint k) {
  const float2 x = bin_value(job, spectrum, k);
  const uint place = places[k];
  const float2 gain = estimate->gains[min(place >> 24, job->segments - 1)];
  const float factor = gain.x * exp2(gain.y * 0x1p-24f * (place & 0xFFFFFF));
  return (isnan(x.x) ? (float2)(0) : x) * (factor * (place != UNUSABLE));
}

/// The flattened bins backwards and scaled, so that a forward transform gives the samples.
INLINE float2 point_to_invert(const FrameJob* job, __global const float2* spectrum, __global const uint* places,
                              __local const Estimate* estimate, uint n) {
  return flattened(job, spectrum, places, estimate, n == 0 ? 0 : job->length - n) * (1.0f / job->length);
}

INLINE void flatten_for_trials(const FrameJob* job, uint item, uint2 range, __global const float2* spectrum,
                               __global const uint* places, __local const Estimate* estimate,
                               __global const float2* carrier, __global float2* frames) {
  ROUNDS(first, range.x, range.y) {
    float2 x[LOADS_IN_FLIGHT], carriers[LOADS_IN_FLIGHT];
    IN_ROUND(i) {
      const uint k = min(first + i * GROUP_SIZE, range.y - 1);
      x[i] = flattened(job, spectrum, places, estimate, k);
      carriers[i] = carrier[k];
    }
    IN_ROUND(i) if (first + i * GROUP_SIZE < range.y) {
      store_for_trials(job, item, first + i * GROUP_SIZE, x[i], carriers[i], frames);
    }
  }
}
