// The second half of conditioning: the estimate of kernels/host/noise.cpp, and flattening. Each part of a frame makes
// the estimate for itself, which is quicker than another launch. A level of 0 stands for none.

/// Sums for a robust mean about a median.
typedef struct {
  float median, full, none, sum, weights;
} RobustMean;

INLINE RobustMean start_mean(float median, float sigma) {
  const RobustMean mean = {median, exp(3.5f * sigma), exp(5 * sigma), 0, 0};
  return mean;
}

INLINE void add_to_mean(RobustMean* mean, float value) {
  const float factor = fmax(value, mean->median) / fmin(value, mean->median);
  const float weight = value > 0 ? clamp((mean->none - factor) * (1 / (mean->none - mean->full)), 0.0f, 1.0f) : 0;
  mean->sum += weight * value;
  mean->weights += weight;
}

INLINE float mean_of(const RobustMean* mean) { return mean->weights > 0 ? mean->sum / mean->weights : 0; }

#define LEVELS_PITCH (MAX_SEGMENTS + 1)

/// The robust mean of one segment over the frames in the mask `members`. Positive floats are ordered like their bits,
/// and a bitonic network sorts those in registers.
INLINE float steady_level(__local const float* levels, uint members, float sigma) {
  uint sorted[NOISE_FRAMES], count = 0;
  UNROLLED(f, NOISE_FRAMES) {
    const uint bits = members >> f & 1 ? as_uint(levels[f * LEVELS_PITCH]) : 0;
    count += bits != 0;
    sorted[f] = bits - 1;  // Those that are absent go last.
  }
  UNROLLED(merge, LOG_NOISE_FRAMES) UNROLLED(stage, LOG_NOISE_FRAMES) UNROLLED(f, NOISE_FRAMES) {
    const int other = stage == 0 ? f ^ ((2 << merge) - 1) : f ^ (1 << merge >> stage);
    if (other > f) {
      const uint low = min(sorted[f], sorted[other]);
      sorted[other] = max(sorted[f], sorted[other]);
      sorted[f] = low;
    }
  }
  uint median = 0;
  UNROLLED(f, NOISE_FRAMES / 2) median = 2 * f < count ? sorted[f] + 1 : median;
  RobustMean mean = start_mean(as_float(median), sigma);
  UNROLLED(f, NOISE_FRAMES) add_to_mean(&mean, as_float(sorted[f] + 1));
  return mean_of(&mean);
}

/// A value for each segment, and the segments in rising order of it.
typedef struct {
  float values[MAX_SEGMENTS];
  uint order[MAX_SEGMENTS];
} Ranked;

INLINE void rank_segment(__local Ranked* ranked, uint segment, uint segments) {
  const float mine = ranked->values[segment];
  uint rank = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint s = 0; s < segments; ++s) rank += ranked->values[s] < mine | (ranked->values[s] == mine & s < segment);
  ranked->order[rank] = segment;
}

/// For a segment counted up to once around the band.
INLINE uint wrapped(uint segment, uint segments) { return segment < segments ? segment : segment - segments; }

/// The robust mean of `size` segments from `first`, around the band's ends, and how many of them have a value.
INLINE float2 band_level(__local const Ranked* ranked, uint segments, uint first, uint size, float sigma) {
  uint count = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint i = 0; i < size; ++i) count += ranked->values[wrapped(first + i, segments)] > 0;
  uint median = 0;
  int to_pass = size - count / 2;
#pragma unroll LOADS_IN_FLIGHT
  for (uint rank = 0; rank < segments; ++rank) {
    const uint s = ranked->order[rank];
    median = to_pass > 0 ? s : median;
    to_pass -= wrapped(s + segments - first, segments) < size;
  }
  RobustMean mean = start_mean(ranked->values[median], sigma);
#pragma unroll LOADS_IN_FLIGHT
  for (uint i = 0; i < size; ++i) add_to_mean(&mean, ranked->values[wrapped(first + i, segments)]);
  return (float2)(mean_of(&mean), count);
}

INLINE float sum_of(__local const float* values, uint count) {
  float sum = 0;
#pragma unroll LOADS_IN_FLIGHT
  for (uint i = 0; i < count; ++i) sum += values[i];
  return sum;
}

typedef struct {
  /// [frames back][segment]
  float levels[NOISE_FRAMES * LEVELS_PITCH];
  float weights[NOISE_FRAMES];
  Ranked steady, rises;
  float whole_band, sudden_rise;
  float around_ends[MAX_SEGMENTS], smooth[MAX_SEGMENTS], bandpass[MAX_SEGMENTS], shares[MAX_SEGMENTS];
  /// The gain at a segment's centre, and its logarithm's change up to the next.
  float2 gains[MAX_SEGMENTS];
} Estimate;

/// The whole group calls this. It fills in `gains`, and returns the evidence.
INLINE float estimate_noise(const FrameJob* job, uint item, __global const Record* history,
                            __global const float* segment_share, __local Estimate* e) {
  const uint me = get_local_id(0), segments = job->segments;
  const uint frames = min(job->frames_before + item / job->channels + 1, (uint)NOISE_FRAMES);
  const uint readers = GROUP_SIZE / NOISE_FRAMES, back = me / readers;
  __global const Record* past = history + record_index(job, item, back);
  __global const Record* current = history + record_index(job, item, 0);
  const float least_level = current->rounding_floor, exposure = current->exposure;
  const float past_floor = past->rounding_floor, past_exposure = past->hann_exposure;
#pragma unroll LOADS_IN_FLIGHT
  for (uint s = me % readers; s < segments; s += readers) e->levels[back * LEVELS_PITCH + s] = past->levels[s];
  SYNC_LOCAL();
  if (me % readers == 0) {
    const bool has_noise = back < frames && sum_of(e->levels + back * LEVELS_PITCH, segments) > past_floor * segments;
    e->weights[back] = has_noise ? past_exposure / (0.375f * job->length) : 0;
  }
  SYNC_LOCAL();

  float best = 0, weights = 0;
  uint members = 0;
  for (uint f = 0; f < NOISE_FRAMES; ++f) best = fmax(best, e->weights[f]);
  for (uint f = 0; f < NOISE_FRAMES; ++f) {
    if (e->weights[f] > 0 && e->weights[f] >= LEAST_WEIGHT * best) members |= 1U << f, weights += e->weights[f];
  }
  const float evidence = best + (weights - best) * job->frame_novelty;
  if (me < segments) {
    const float steady = steady_level(e->levels + me, members, job->segment_sigma);
    e->steady.values[me] = steady;
    e->rises.values[me] = steady > 0 ? e->levels[me] / fmax(steady, least_level) : 0;
  }
  SYNC_LOCAL();
  if (me % MAX_SEGMENTS < segments)
    rank_segment(me < MAX_SEGMENTS ? &e->steady : &e->rises, me % MAX_SEGMENTS, segments);
  SYNC_LOCAL();

  // Robust means, taken side by side: each segment's neighbourhood, the whole band, this frame's rise over it, and the
  // neighbourhoods that run on around the band's ends.
  const bool has_band = me == MAX_SEGMENTS, has_rise = me == MAX_SEGMENTS + 1;
  const uint reach = job->flatten_reach, end = me - (MAX_SEGMENTS + 2);
  const bool has_end = end < 2 * reach;
  float2 level = 0;
  if (has_band || has_rise || has_end || (me < segments && reach > 0)) {
    const float band_sigma = fmax(LEAST_BAND_SIGMA, job->segment_sigma * rsqrt(fmax(evidence, 1)));
    const uint first = has_end ? segments - 2 * reach + end : me < segments ? me - min(me, reach) : 0;
    const uint size = has_end ? 2 * reach + 1 : min(segments, me + reach + 1) - first;
    level = band_level(has_rise ? &e->rises : &e->steady, segments, first, size,
                       has_rise ? job->segment_sigma : band_sigma);
  }
  if (has_end) e->around_ends[end] = level.x;
  if (has_band) e->whole_band = level.x;
  if (has_rise) {
    const float chance = 1 + 5 * job->segment_sigma * rsqrt(fmax(level.y, 1));
    e->sudden_rise = job->circular ? fmax(1, fmin(level.x, 1 + 4 * (level.x - chance))) : 1;
  }
  SYNC_LOCAL();
  if (me < segments) {
    const uint above = wrapped(me + reach, segments);
    const float local_level = above < 2 * reach ? fmax(level.x, e->around_ends[above]) : level.x;
    e->smooth[me] = local_level > 0 ? local_level : e->whole_band;
  }
  SYNC_LOCAL();
  if (me < segments) {
    const float smooth = e->smooth[me];
    const float bulge = smooth / e->smooth[wrapped(me + segments - reach, segments)] *
                        (smooth / e->smooth[wrapped(me + reach, segments)]);
    e->bandpass[me] = smooth * exp(BULGE_POWER * log(clamp(bulge, 1.0f, LARGEST_BULGE)));
  }
  SYNC_LOCAL();

  float bandpass = 1, next_bandpass = 1;
  if (me < segments) {
    const float least = fmax(least_level, LEAKAGE_FLOOR * sum_of(e->bandpass, segments) / segments);
    const float steady = e->steady.values[me];
    bandpass = fmax(e->bandpass[me], least);
    next_bandpass = fmax(e->bandpass[min(me + 1, segments - 1)], least);
    if (job->has_shares) e->shares[me] = segment_share[me] * (steady > 0 ? fmax(steady, least_level) / bandpass : 1);
  }
  SYNC_LOCAL();
  if (me < segments) {
    const float remainder = (job->has_shares ? sum_of(e->shares, segments) : 1) * e->sudden_rise;
    const float gathered = job->is_drift ? exposure : job->circular ? exposure / job->length : 1;
    const float gain = evidence > 0 && exposure > 0 ? rsqrt(remainder * gathered) * rsqrt(bandpass) : 0;
    e->gains[me] = (float2)(gain, 0.5f * log2(bandpass / next_bandpass));
  }
  SYNC_LOCAL();
  return evidence;
}

/// Stores a bin as dispersion trials read it: conjugated, times what all trials share, and perhaps even bins first.
INLINE void store_for_trials(const FrameJob* job, uint item, uint k, float2 x, __global const float2* carrier,
                             __global float2* frames) {
  const uint at = job->even_first ? k % 2 * (job->length / 2) + k / 2 : k;
  frames[(size_t)(job->first_item + item) * job->length + at] = times(conjugate(x), carrier[k]);
}

/// Without a `carrier` the bins are stored backwards and scaled, so that a forward transform gives the samples.
KERNEL(GROUP_SIZE)
flatten(FrameJob job, __global const float2* restrict spectra, __global const Record* restrict history,
        __global const float* restrict segment_share, __global const uint* restrict places,
        __global const float2* restrict carrier, __global float2* restrict flat, __global uint* summary) {
  __local Estimate estimate;
  const uint item = get_group_id(0) / job.parts;
  const float evidence = estimate_noise(&job, item, history, segment_share, &estimate);
  const uint2 range = my_part(&job);
  if (range.x + get_local_id(0) == 0) report_of(&job, summary, item)->evidence = evidence;
#pragma unroll LOADS_IN_FLIGHT
  for (uint k = range.x + get_local_id(0); k < range.y; k += GROUP_SIZE) {
    const uint place = places[k];
    float2 x = bin_value(&job, spectra + (size_t)item * job.length, k);
    const float2 gain = estimate.gains[min(place >> 24, job.segments - 1)];
    x = place == UNUSABLE || isnan(x.x) ? (float2)(0) : x * (gain.x * exp2(gain.y * 0x1p-24f * (place & 0xFFFFFF)));
    if (carrier) {
      store_for_trials(&job, item, k, x, carrier, flat);
    } else {
      flat[(size_t)item * job.length + (k == 0 ? 0 : job.length - k)] = x * (1.0f / job.length);
    }
  }
}

/// For dispersion without conditioning.
KERNEL(GROUP_SIZE)
arrange(FrameJob job, __global const float2* spectra, __global const float2* carrier, __global float2* frames) {
  const uint item = get_group_id(0) / job.parts;
  const uint2 range = my_part(&job);
  for (uint k = range.x + get_local_id(0); k < range.y; k += GROUP_SIZE) {
    store_for_trials(&job, item, k, spectra[(size_t)item * job.length + k], carrier, frames);
  }
}
