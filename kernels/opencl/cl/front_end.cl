// The steps that work on single samples: unpacking, tuning and Doppler shifts.

/// A work-group takes `share` samples of one input.
KERNEL(GROUP_SIZE)
unpack(UnpackJob job, uint share, __global const uint* wire, __global float2* ring, __global uint* summary) {
  const uint begin = get_group_id(0) * share;
  unpack_samples(job, get_group_id(1), begin, min(begin + share, job.samples), wire, ring, summary);
}

/// A team makes each output. The taps are already moved to the band.
KERNEL(GROUP_SIZE)
tune(__global const float2* input, uint input_mask, __global const float2* taps, uint tap_count, uint decimation,
     ulong shift, long first, uint count, uint team, __global float2* output, uint output_mask) {
  __local float2 partial[GROUP_SIZE];
  const uint member = get_local_id(0) % team, index = get_global_id(0) / team, channel = get_global_id(1);
  const ulong m = first + index, centre = m * decimation;
  input += channel * ((size_t)input_mask + 1);
  float2 sum = 0;
  for (uint j = member; j < (index < count ? tap_count : 0); j += team) {
    sum += times(input[((uint)centre - tap_count / 2 + j) & input_mask], taps[j]);
  }
  sum = team_sum(sum, team, partial);
  if (member == 0 && index < count) {
    output[channel * ((size_t)output_mask + 1) + (m & output_mask)] = times(sum, unwind(shift * centre >> 32));
  }
}

/// A matched filter's source s is the span s / shifts at the Doppler shift s % shifts, and has `terms` frames.
/// Each is rotated as MatchedFilters::rotation says.
KERNEL(GROUP_SIZE)
shift_frames(__global const float2* frames, uint length, uint terms, uint channels, __global const ulong* dopplers,
             __global const long* slides, uint shifts, uint first_source, __global float2* shifted) {
  const uint groups = (length + GROUP_SIZE - 1) / GROUP_SIZE, frame = get_group_id(0) / groups;
  const uint n = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0), source = first_source + frame / terms;
  if (n >= length) return;
  const float2 x = frames[(size_t)(source / shifts * terms + frame % terms) * length + n];
  const int slid = (slides[source % shifts] * (2 * (frame % terms / channels) + 1) + (1L << 32)) >> 33;
  const uint rotated = (n + length + slid % (int)length) % length;
  shifted[(size_t)frame * length + rotated] = times(x, unwind(dopplers[source % shifts] * n >> 32));
}
