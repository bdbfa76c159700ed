// The first half of conditioning, as in Conditioner::measure of kernels/host/. An item is one input of one of the
// job's frames, counted as [frame][channel]. Long frames are divided into parts, with a work-group for each.

/// These mirror FrameReport in backend.hpp and FrameJob in frame_maker.hpp.
typedef struct {
  uint valid_samples, blanked_samples, blanked_bins;
  float evidence;
} FrameReport;

typedef struct {
  uint length, hop, channels, parts;
  uint remove_dc, rows_are_spectra, windowed, circular, has_shares, even_first;
  uint first_bin, end_bin, segments, flatten_reach, history_frames;
  float impulse_limit, segment_sigma, frame_novelty;
  uint ring_mask, first_sample;
  /// Where the job's first frame goes in the history, and how many frames before it are there.
  uint history_at, frames_before;
  /// Where the reports lie in the summary, in words, and where the first item goes among the bank's frames.
  uint reports_at, first_item;
} FrameJob;

/// What an item leaves in the history, which is a ring of [frame][channel].
typedef struct {
  float levels[MAX_SEGMENTS];
  float hann_exposure, exposure, rounding_floor, unused;
} Record;

INLINE uint record_index(const FrameJob* job, uint item, uint frames_back) {
  const uint frame = job->history_at + job->history_frames + item / job->channels - frames_back;
  return frame % job->history_frames * job->channels + item % job->channels;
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

/// Sample n of the frame that begins at `start`; missing if the frame is conditioned and it lies in a stuck run.
INLINE float2 frame_sample(const FrameJob* job, __global const float2* ring, uint start, uint n) {
  const uint run = n / STUCK_RUN * STUCK_RUN;
  const float2 x = ring[(start + n) & job->ring_mask], next = ring[(start + (n ^ 1)) & job->ring_mask];
  bool stuck = x.x == next.x && x.y == next.y && job->segments > 0 && run + STUCK_RUN <= job->length;
  for (uint i = run; stuck && i < run + STUCK_RUN; ++i) {
    const float2 other = ring[(start + i) & job->ring_mask];
    stuck = x.x == other.x && x.y == other.y;
  }
  return stuck ? (float2)(NAN) : x;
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

/// Runs the rounds from `first_round` to `last_round`. The round after the last one writes the frame, without its DC
/// and with zeros for what is not valid. A frame of one part needs a single launch; parts meet in
/// partial[item][round][part], between launches.
INLINE void cut_frame(FrameJob job, uint first_round, uint last_round, __global const float2* ring,
                      __global const float* window, __global float8* partial, __global float2* frames,
                      __global Record* history, __global uint* summary, __local float8* values) {
  const uint me = get_local_id(0), item = get_group_id(0) / job.parts, part = get_group_id(0) % job.parts;
  const uint2 range = my_part(&job);
  const uint start = job.first_sample + item / job.channels * job.hop;
  ring += item % job.channels * ((size_t)job.ring_mask + 1);
  partial += item * kRounds * job.parts;

  Survey survey = {(float2)(0), INFINITY, (float8)(0)};
  for (uint round = job.impulse_limit > 0 ? kFindMean : kFindValid; round < first_round; ++round) {
    float8 sums = 0;
    for (uint i = 0; i < job.parts; ++i) sums += partial[round * job.parts + i];
    conclude(&survey, &job, round, sums);
  }
  uint round = first_round;
  do {
    float8 sums = 0;
    ROUNDS(first, range.x, round < kRounds ? range.y : 0) {
      float2 x[LOADS_IN_FLIGHT];
      float weights[LOADS_IN_FLIGHT], roots[LOADS_IN_FLIGHT];
      IN_ROUND(i) x[i] = frame_sample(&job, ring, start, first + i * GROUP_SIZE), weights[i] = 1, roots[i] = 0;
      if (job.windowed) IN_ROUND(i) weights[i] = window[min(first + i * GROUP_SIZE, range.y - 1)];
      if (round == kFindLimit) IN_ROUND(i) roots[i] = sqrt(sqrt(power_of(x[i] - survey.mean)));
      IN_ROUND(i) {
        const uint n = first + i * GROUP_SIZE;
        const float hann = 0.5f + 0.5f * phasor(n * (2 * M_PI_F / job.length) - M_PI_F).x;
        const bool valid = is_valid(&survey, x[i]);
        if (valid && n < range.y)
          sums += (float8)(1, x[i], power_of(x[i]), roots[i], 0, weights[i] * weights[i], hann * hann);
        sums.BLANKED += !valid && !isnan(x[i].x) && n < range.y;
      }
    }
    sums = group_sum(sums, values);
    if (round < kRounds) {
      if (me == 0) partial[round * job.parts + part] = sums;
      conclude(&survey, &job, round, sums);
    }
  } while (++round < min(last_round + 1, (uint)kRounds));

  const bool writes = last_round == kRounds;
  const float count = fmax(survey.sums.COUNT, 1);
  const float2 dc = job.remove_dc ? survey.sums.SUM / count : (float2)(0);
  frames += (size_t)item * job.length;
  ROUNDS(first, range.x, writes ? range.y : 0) {
    float2 x[LOADS_IN_FLIGHT];
    IN_ROUND(i) x[i] = frame_sample(&job, ring, start, first + i * GROUP_SIZE);
    IN_ROUND(i) if (first + i * GROUP_SIZE < range.y) {
      frames[first + i * GROUP_SIZE] = is_valid(&survey, x[i]) ? x[i] - dc : (float2)(0);
    }
  }
  if (writes && me == 0 && part == 0) {
    const FrameReport report = {survey.sums.COUNT, survey.sums.BLANKED, 0, 0};
    *report_of(&job, summary, item) = report;
    __global Record* record = history + record_index(&job, item, 0);
    record->hann_exposure = survey.sums.HANN_EXPOSURE;
    record->exposure = survey.sums.EXPOSURE;
    record->rounding_floor = ROUNDING_FLOOR * survey.sums.POWER / count + 1e-30f;
  }
}

INLINE uint transform_bin(uint rising, uint length) {
  return rising < length / 2 ? rising + length - length / 2 : rising - length / 2;
}

/// Once DC is removed, what is left in bin 0 is rounding. A blanked bin is NaN.
INLINE float2 bin_value(const FrameJob* job, __global const float2* spectrum, uint k) {
  const float2 x = spectrum[k];
  return k == 0 && job->remove_dc && !isnan(x.x) ? (float2)(0) : x;
}

/// places[k] is UNUSABLE, or where bin k lies among the segments' centres, in 2^-24 of their spacing.
#define UNUSABLE UINT_MAX

/// A team measures each segment, through a Hann window made of three neighbouring bins.
INLINE void measure_segments(FrameJob job, uint team, __global const float2* spectra, __global const uint* edges,
                             __global const uint* places, __global Record* history, __local float2* partial) {
  const uint groups = (job.segments * team + GROUP_SIZE - 1) / GROUP_SIZE, item = get_group_id(0) / groups;
  const uint member = get_local_id(0) % team,
             segment = (get_group_id(0) % groups * GROUP_SIZE + get_local_id(0)) / team;
  __global const float2* spectrum = spectra + (size_t)item * job.length;
  const uint end = edges[min(segment + 1, job.segments)];
  float2 power_and_count = 0;
  for (uint first = edges[min(segment, job.segments)] + member; first < end; first += LOADS_IN_FLIGHT * team) {
    IN_ROUND(i) {
      const uint b = first + i * team, k = transform_bin(min(b, end - 1), job.length);
      const float2 beside = bin_value(&job, spectrum, (k == 0 ? job.length : k) - 1) +
                            bin_value(&job, spectrum, k + 1 == job.length ? 0 : k + 1);
      const float power = power_of(0.5f * bin_value(&job, spectrum, k) - 0.25f * beside);
      power_and_count += places[k] != UNUSABLE && b < end && !isnan(power) ? (float2)(power, 1) : (float2)(0);
    }
  }
  power_and_count = team_sum(power_and_count, team, partial);
  __global Record* record = history + record_index(&job, item, 0);
  // A few samples at the very edge say nothing through a Hann window.
  const bool measured = power_and_count.y > 0 && record->hann_exposure >= 1;
  const float level = measured ? power_and_count.x / power_and_count.y / record->hann_exposure : 0;
  if (member == 0 && segment < job.segments) record->levels[segment] = level;
}
