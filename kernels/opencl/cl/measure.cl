// The first half of conditioning, as in kernels/reference/conditioner.cpp. An item is one input of one of the
// job's frames, counted as [frame][channel]. Long frames are divided into parts, with a work-group for each.
//
// Here and in flatten.cl, a value is often left out by arithmetic where a condition would read better. A compiler turns
// the condition into a branch around the loads, and each of those then waits for the one before.

/// These mirror FrameReport in backend.hpp and FrameJob in frame_job.hpp.
typedef struct {
  uint valid_samples, blanked_samples, blanked_bins;
  float evidence, noise_floor, noise_ratio, excised, dc_power;
} FrameReport;

typedef struct {
  uint length, hop, channels, parts;
  uint remove_dc, rows_are_spectra, windowed, circular, has_shares, even_first;
  uint first_bin, end_bin, segments, flatten_reach, history_frames;
  float impulse_limit, segment_sigma, frame_novelty, total_share, unfaded_share;
  uint excises, impulse_reach, follows_falls, fade_samples, notches, signal_segments, signal_parts;
  uint ring_mask;
  /// The first frame's origin: its stream, its first sample, its place in the history, and how many frames precede it.
  uint stream, first_sample, history_at, frames_before;
  /// Where the reports lie in the summary, in words, and where the first item goes among the bank's frames.
  uint reports_at, first_item;
} FrameJob;

/// The job with the origin of the item's own frame. A job of several streams lists that of every frame. It is a copy,
/// because on PoCL all work-items share a kernel's argument.
INLINE FrameJob located(const FrameJob* whole, __global const uint4* origins, uint item) {
  FrameJob job = *whole;
  const uint frame = item / job.channels;
  uint4 origin =
      (uint4)(job.stream, job.first_sample + frame * job.hop, job.history_at + frame, job.frames_before + frame);
  if (origins) origin = origins[frame];
  job.stream = origin.x, job.first_sample = origin.y, job.history_at = origin.z, job.frames_before = origin.w;
  return job;
}

/// What an item leaves in the history, which is a ring of [frame][channel] for each stream.
typedef struct {
  float levels[MAX_SEGMENTS];
  float hann_exposure, exposure, rounding_floor, unused;
} Record;

/// Of a located job.
INLINE uint record_index(const FrameJob* job, uint item, uint frames_back) {
  const uint frame = (job->history_at + job->history_frames - frames_back) % job->history_frames;
  return (job->stream * job->history_frames + frame) * job->channels + item % job->channels;
}

INLINE __global FrameReport* report_of(const FrameJob* job, __global uint* summary, uint item) {
  return (__global FrameReport*)(summary + job->reports_at) + item;
}

/// This work-group's part of a frame: its first index and its end.
INLINE uint2 my_part(const FrameJob* job) {
  const uint size = (job->length + job->parts - 1) / job->parts, first = get_group_id(0) % job->parts * size;
  return (uint2)(first, min(first + size, job->length));
}

/// Each round of a survey sums over the frame. Without blanking of impulses only the last is needed.
enum Round { kFindMean, kFindLimit, kFindValid, kRounds };

INLINE uint first_round_of(const FrameJob* job) { return job->impulse_limit > 0 ? kFindMean : kFindValid; }

/// The sums, by name. Counts up to 2^24 are exact as floats.
#define COUNT s0
#define SUM s12
#define POWER s3
#define FOURTH_ROOTS s4
#define BLANKED s5
#define EXPOSURE s6
#define HANN_EXPOSURE s7

typedef struct {
  float2 mean;
  /// Samples whose power about that mean is larger are impulses.
  float limit;
  float8 sums;
} Survey;

INLINE void conclude(Survey* survey, const FrameJob* job, uint round, float8 sums) {
  const float count = fmax(sums.COUNT, 1);
  const float root = sums.FOURTH_ROOTS / (count * 0.9064024771f);  // gamma(5 / 4)
  if (round == kFindMean) survey->mean = sums.SUM / count;
  if (round == kFindLimit) survey->limit = job->impulse_limit * (root * root) * (root * root);
  survey->sums = sums;
}

INLINE bool is_valid(const Survey* survey, float2 x) { return power_of(x - survey->mean) <= survey->limit; }

/// One channel of a frame, in its ring.
typedef struct {
  __global const float2* ring;
  uint start, mask;
} Cut;

/// Of a located job.
INLINE Cut cut_of(const FrameJob* job, __global const float2* ring, uint item) {
  const uint input = job->stream * job->channels + item % job->channels;
  const Cut cut = {ring + input * ((size_t)job->ring_mask + 1), job->first_sample, job->ring_mask};
  return cut;
}

INLINE float2 sample_at(Cut cut, uint n) { return cut.ring[(cut.start + n) & cut.mask]; }
INLINE bool are_equal(float2 a, float2 b) { return (a.x == b.x) & (a.y == b.y); }

/// Reads up to 32 samples, `step` apart. If the frame is conditioned, those in a stuck run are missing. Only a sample
/// that equals its neighbour can be, and it is looked into afterwards, so that no load waits for the one before.
INLINE void read_samples(const FrameJob* job, Cut cut, uint first, uint step, int count, float2* x) {
  uint suspects = 0, stuck = 0;
  UNROLLED(i, count) {
    x[i] = sample_at(cut, first + i * step);
    suspects |= (uint)are_equal(x[i], sample_at(cut, (first + i * step) ^ 1)) << i;
  }
  if (suspects == 0 || job->segments == 0) return;
  for (; suspects != 0; suspects &= suspects - 1) {
    const uint bit = suspects & -suspects, run = (first + (31 - clz(bit)) * step) / STUCK_RUN * STUCK_RUN;
    uint equal = 1;
    while (equal < STUCK_RUN && are_equal(sample_at(cut, run), sample_at(cut, run + equal))) ++equal;
    if (equal == STUCK_RUN && run + STUCK_RUN <= job->length) stuck |= bit;
  }
  UNROLLED(i, count) x[i] = stuck >> i & 1 ? (float2)(NAN) : x[i];
}

/// What the samples from `read_samples` that lie before `end` add to a round's sums.
INLINE float8 sum_samples(const FrameJob* job, const Survey* survey, uint round, __global const float* window,
                          uint first, uint step, int count, uint end, const float2* x) {
  float8 sums = 0;
  if (round == kFindLimit) {
    UNROLLED(i, count) if (is_valid(survey, x[i]) && first + i * step < end) {
      sums.COUNT += 1;
      sums.FOURTH_ROOTS += sqrt(sqrt(power_of(x[i] - survey->mean)));
    }
    return sums;
  }
  UNROLLED(i, count) {
    const uint n = first + i * step;
    const float weight = job->windowed ? window[min(n, job->length - 1)] : 1;
    const float hann = 0.5f + 0.5f * phasor(n * (2 * M_PI_F / job->length) - M_PI_F).x;
    const bool valid = is_valid(survey, x[i]);
    const float2 y = valid ? x[i] : (float2)(0);
    const float share = valid & (n < end);
    sums += share * (float8)(1, y, power_of(y), 0, 0, weight * weight, hann * hann);
    sums.BLANKED += !valid & !isnan(x[i].x) & (n < end);
  }
  return sums;
}

/// After the last round: without its DC, or zero if it is not valid.
INLINE float2 cleaned(const FrameJob* job, const Survey* survey, float2 x) {
  const float2 dc = job->remove_dc ? survey->sums.SUM / fmax(survey->sums.COUNT, 1) : (float2)(0);
  return is_valid(survey, x) ? x - dc : (float2)(0);
}

INLINE void store_survey(const FrameJob* job, uint item, float8 sums, float excised, __global Record* history,
                         __global uint* summary) {
  const float dc_power = job->remove_dc ? power_of(sums.SUM / fmax(sums.COUNT, 1)) : 0;
  const FrameReport report = {sums.COUNT, sums.BLANKED, 0, 0, 0, 1, excised, dc_power};
  *report_of(job, summary, item) = report;
  __global Record* record = history + record_index(job, item, 0);
  record->hann_exposure = sums.HANN_EXPOSURE;
  record->exposure = sums.EXPOSURE;
  record->rounding_floor = ROUNDING_FLOOR * sums.POWER / fmax(sums.COUNT, 1) + LEAST_FLOOR;
}

#define SUM_TEAMS 8

/// The whole group calls this. `values` has room for GROUP_SIZE + SUM_TEAMS.
INLINE float8 group_sum(float8 mine, __local float8* values) {
  const uint me = get_local_id(0);
  __local float* words = (__local float*)values;
  values[me] = mine;
  SYNC_LOCAL();
  if (me < 8 * SUM_TEAMS) {
    float sum = 0;
    UNROLLED(i, GROUP_SIZE / SUM_TEAMS) sum += words[me + i * 8 * SUM_TEAMS];
    words[8 * GROUP_SIZE + me] = sum;
  }
  SYNC_LOCAL();
  float8 sum = 0;
  for (uint i = 0; i < SUM_TEAMS; ++i) sum += values[GROUP_SIZE + i];
  return sum;
}

INLINE uint transform_bin(uint rising, uint length) {
  return rising < length / 2 ? rising + length - length / 2 : rising - length / 2;
}

/// Once DC is removed, what is left in bin 0 is rounding. A blanked bin is NaN.
INLINE float2 bin_value(const FrameJob* job, __global const float2* spectrum, uint k) {
  const float2 x = spectrum[k];
  return x * (k == 0 && job->remove_dc ? 0.0f : 1.0f);
}

/// places[k] is UNUSABLE, or where bin k lies among the segments' centres, in 2^-24 of their spacing.
#define UNUSABLE UINT_MAX

/// Bin k's power through a Hann window, which three neighbouring bins make. NaN if it is not to be measured.
INLINE float hann_power(const FrameJob* job, __global const float2* spectrum, __global const uint* places, uint k) {
  const float2 beside = bin_value(job, spectrum, (k == 0 ? job->length : k) - 1) +
                        bin_value(job, spectrum, k + 1 == job->length ? 0 : k + 1);
  const float power = power_of(0.5f * bin_value(job, spectrum, k) - 0.25f * beside);
  return power + (places[k] == UNUSABLE ? NAN : 0);
}

INLINE float2 counted(float power) { return isnan(power) ? (float2)(0) : (float2)(power, 1); }

INLINE float level_of(float2 power_and_count, float hann_exposure) {
  // A few samples at the very edge say nothing through a Hann window.
  return power_and_count.y > 0 && hann_exposure >= 1 ? power_and_count.x / power_and_count.y / hann_exposure : 0;
}
