// Conditioning with a launch for each step, and the transforms in between, for frames of any length.

KERNEL(GROUP_SIZE)
cut(FrameJob job, uint first_round, uint last_round, __global const float2* ring, __global const float* window,
    __global float8* partial, __global float2* frames, uint first_item, __global Record* history,
    __global uint* summary) {
  __local float8 values[GROUP_SIZE + SUM_TEAMS];
  cut_frame(job, first_round, last_round, ring, window, partial, frames + (size_t)first_item * job.length, history,
            summary, values);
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
  float sum = 0, squared_shares = 0;
  for (uint i = 0; i < KURTOSIS_BINS; ++i) sum += powers[i];
  if (sum == 0) return;
  for (uint i = 0; i < KURTOSIS_BINS; ++i) squared_shares += (powers[i] / sum) * (powers[i] / sum);
  const float kurtosis = (KURTOSIS_BINS + 1.0f) / (KURTOSIS_BINS - 1) * (KURTOSIS_BINS * squared_shares - 1);
  __global FrameReport* report = report_of(&job, summary, item);
  const float expected = 2.0f * job.length / report->valid_samples - 1;
  if (kurtosis >= KURTOSIS_LOW * expected && kurtosis <= KURTOSIS_HIGH * expected) return;
  spectrum[k] = (float2)(NAN);
  if (me == 0) atomic_add(&report->blanked_bins, KURTOSIS_BINS);
}

KERNEL(GROUP_SIZE)
measure_levels(FrameJob job, uint team, __global const float2* spectra, __global const uint* edges,
               __global const uint* places, __global Record* history) {
  __local float2 partial[GROUP_SIZE];
  measure_segments(job, team, spectra, edges, places, history, partial);
}

KERNEL(GROUP_SIZE)
flatten(FrameJob job, __global const float2* spectra, __global const Record* history,
        __global const float* segment_share, __global const uint* places, __global const float2* carrier,
        __global float2* flat, __global uint* summary) {
  __local Estimate estimate;
  flatten_frame(job, spectra, history, segment_share, places, carrier, flat, summary, &estimate);
}

/// For phase filters without conditioning.
KERNEL(GROUP_SIZE)
arrange(FrameJob job, __global const float2* spectra, __global const float2* carrier, __global float2* frames) {
  const uint item = get_group_id(0) / job.parts;
  const uint2 range = my_part(&job);
  for (uint k = range.x + get_local_id(0); k < range.y; k += GROUP_SIZE) {
    store_for_trials(&job, item, k, spectra[(size_t)item * job.length + k], carrier[k], frames);
  }
}
