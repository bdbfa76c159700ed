// Conditioning with a launch for each step, and the transforms in between, for frames of any length.

INLINE float fade_at(const FrameJob* job, uint n) {
  const uint inside = min(n, job->length - 1 - n);
  return inside < job->fade_samples ? (1 - cospi((inside + 0.5f) / job->fade_samples)) / 2 : 1;
}

/// Runs one round of the survey, or with a frame of one part all that are left. The round after the last one writes the
/// frame. Parts meet in partial[item][round][part], between launches.
KERNEL(GROUP_SIZE)
cut(FrameJob job, __global const uint4* origins, uint first_round, uint last_round, __global const float2* ring,
    __global const float* window, __global float8* partial, __global float2* frames, uint first_item,
    __global Record* history, __global uint* summary) {
  __local float8 values[GROUP_SIZE + SUM_TEAMS];
  const uint me = get_local_id(0), item = get_group_id(0) / job.parts, part = get_group_id(0) % job.parts;
  const uint2 range = my_part(&job);
  const FrameJob own = located(&job, origins, item);
  const Cut source = cut_of(&own, ring, item);
  partial += item * kRounds * job.parts;

  Survey survey = {(float2)(0), INFINITY, (float8)(0)};
  float2 x[LOADS_IN_FLIGHT];
  uint round = first_round_of(&job);
  do {
    float8 sums = round < first_round && me < job.parts ? partial[round * job.parts + me] : (float8)(0);
    ROUNDS(first, range.x, round < first_round ? 0 : range.y) {
      read_samples(&job, source, first, GROUP_SIZE, LOADS_IN_FLIGHT, x);
      sums += sum_samples(&job, &survey, round, window, first, GROUP_SIZE, LOADS_IN_FLIGHT, range.y, x);
    }
    sums = group_sum(sums, values);
    if (me == 0 && round >= first_round) partial[round * job.parts + part] = sums;
    conclude(&survey, &job, round, sums);
  } while (++round < min(last_round + 1, (uint)kRounds));
  if (last_round < kRounds) return;

  frames += (size_t)(first_item + item) * job.length;
  ROUNDS(first, range.x, range.y) {
    read_samples(&job, source, first, GROUP_SIZE, LOADS_IN_FLIGHT, x);
    IN_ROUND(i) {
      const uint n = first + i * GROUP_SIZE;
      if (n < range.y) frames[n] = cleaned(&job, &survey, x[i]) * fade_at(&job, n);
    }
  }
  if (me == 0 && part == 0) store_survey(&own, item, survey.sums, 0, history, summary);
}

/// A work-group takes a run of bins, and each work-item one sample of that frequency channel's time series.
KERNEL(KURTOSIS_BINS)
blank_by_kurtosis(FrameJob job, __global float2* spectra, __global uint* summary) {
  __local float2 bins[KURTOSIS_BINS], roots[KURTOSIS_BINS];
  __local float powers[KURTOSIS_BINS];
  const uint me = get_local_id(0), runs = (job.end_bin - job.first_bin) / KURTOSIS_BINS, item = get_group_id(0) / runs;
  const uint k = transform_bin(job.first_bin + get_group_id(0) % runs * KURTOSIS_BINS + me, job.length);
  __global float2* spectrum = spectra + (size_t)item * job.length;
  bins[me] = bin_value(&job, spectrum, k) / (float)job.length;
  roots[me] = unwind(me * (uint)(0x100000000UL / KURTOSIS_BINS));
  SYNC_LOCAL();
  float2 sample = 0;
  for (uint i = 0; i < KURTOSIS_BINS; ++i) sample += times(bins[i], roots[i * me % KURTOSIS_BINS]);
  powers[me] = power_of(sample);
  SYNC_LOCAL();
  float sum = 0, squared_shares = 0, strongest = 0;
  for (uint i = 0; i < KURTOSIS_BINS; ++i) sum += powers[i], strongest = fmax(strongest, power_of(bins[i]));
  if (sum == 0) return;
  for (uint i = 0; i < KURTOSIS_BINS; ++i) squared_shares += (powers[i] / sum) * (powers[i] / sum);
  const float kurtosis = (KURTOSIS_BINS + 1.0f) / (KURTOSIS_BINS - 1) * (KURTOSIS_BINS * squared_shares - 1);
  __global FrameReport* report = report_of(&job, summary, item);
  const float expected = 2.0f * job.length / report->valid_samples - 1;
  const bool is_steady = kurtosis < KURTOSIS_LOW * expected;
  const bool has_carrier = strongest * KURTOSIS_BINS > CARRIER_SHARE * sum;
  if (!(job.excises ? is_steady && has_carrier : is_steady || kurtosis > KURTOSIS_HIGH * expected)) return;
  spectrum[k] = (float2)(NAN);
  if (me == 0) atomic_add(&report->blanked_bins, KURTOSIS_BINS);
}

/// A team measures each segment.
KERNEL(GROUP_SIZE)
measure_levels(FrameJob job, __global const uint4* origins, uint team, __global const float2* spectra,
               __global const uint* edges, __global const uint* places, __global Record* history) {
  __local float2 partial[GROUP_SIZE];
  const uint groups = (job.segments * team + GROUP_SIZE - 1) / GROUP_SIZE, item = get_group_id(0) / groups;
  const uint member = get_local_id(0) % team,
             segment = (get_group_id(0) % groups * GROUP_SIZE + get_local_id(0)) / team;
  __global const float2* spectrum = spectra + (size_t)item * job.length;
  const uint end = edges[min(segment + 1, job.segments)];
  float2 sums = 0;
  for (uint first = edges[min(segment, job.segments)] + member; first < end; first += LOADS_IN_FLIGHT * team) {
    float powers[LOADS_IN_FLIGHT];
    IN_ROUND(i)
    powers[i] = hann_power(&job, spectrum, places, transform_bin(min(first + i * team, end - 1), job.length));
    IN_ROUND(i) sums += counted(powers[i] + (first + i * team < end ? 0 : NAN));
  }
  sums = team_sum(sums, team, partial);
  const FrameJob own = located(&job, origins, item);
  __global Record* record = history + record_index(&own, item, 0);
  if (member == 0 && segment < job.segments) record->levels[segment] = level_of(sums, record->hann_exposure);
}

/// Without a `carrier` it stores the points whose forward transform gives the samples.
KERNEL(GROUP_SIZE)
flatten(FrameJob job, __global const uint4* origins, __global const float2* spectra, __global const Record* history,
        __global const float* segment_share, __global const uint* places, __global const float2* carrier,
        __global float2* flat, __global uint* summary) {
  __local Estimate estimate;
  const uint item = get_group_id(0) / job.parts;
  const uint2 range = my_part(&job);
  const FrameJob own = located(&job, origins, item);
  estimate_noise(&own, item, history, segment_share, &estimate, range.x == 0 ? report_of(&job, summary, item) : 0);
  spectra += (size_t)item * job.length;
  if (carrier) {
    flatten_for_trials(&job, item, range, spectra, places, &estimate, carrier, flat);
    return;
  }
  flat += (size_t)item * job.length;
  ROUNDS(first, range.x, range.y) {
    float2 x[LOADS_IN_FLIGHT];
    IN_ROUND(i) x[i] = point_to_invert(&job, spectra, places, &estimate, min(first + i * GROUP_SIZE, range.y - 1));
    IN_ROUND(i) if (first + i * GROUP_SIZE < range.y) flat[first + i * GROUP_SIZE] = x[i];
  }
}

/// For phase filters whose spectra do not come straight from `flatten`.
KERNEL(GROUP_SIZE)
arrange(FrameJob job, __global const float2* spectra, __global const float2* carrier, __global float2* frames) {
  const uint item = get_group_id(0) / job.parts;
  const uint2 range = my_part(&job);
  for (uint k = range.x + get_local_id(0); k < range.y; k += GROUP_SIZE) {
    store_for_trials(&job, item, k, spectra[(size_t)item * job.length + k], carrier[k], frames);
  }
}
