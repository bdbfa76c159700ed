// The steps that work on single samples: unpacking, tuning, moving frames and Doppler shifts. The first two take the
// `only` job, or a list of `jobs` with one for each stream.

/// A work-group takes `share` samples of one input.
KERNEL(GROUP_SIZE)
unpack(UnpackJob only, __global const UnpackJob* jobs, uint share, __global const uint* wire, __global float2* ring,
       __global uint* summary) {
  const uint begin = get_group_id(0) * share, channel = get_group_id(1) % only.channels;
  UnpackJob job = only;
  if (jobs) job = jobs[get_group_id(1) / only.channels];
  unpack_samples(job, channel, begin, min(begin + share, job.samples), wire, ring, summary);
}

/// Mirrors TuneJob in front_end.hpp.
typedef struct {
  long first;
  uint count, stream;
} TuneJob;

/// A team makes each output. The taps are already moved to the band.
KERNEL(GROUP_SIZE)
tune(TuneJob only, __global const TuneJob* jobs, uint channels, __global const float2* input, uint input_mask,
     __global const float2* taps, uint tap_count, uint decimation, ulong shift, uint team, __global float2* output,
     uint output_mask) {
  __local float2 partial[GROUP_SIZE];
  TuneJob job = only;
  if (jobs) job = jobs[get_global_id(1) / channels];
  const uint member = get_local_id(0) % team, index = get_global_id(0) / team;
  const uint channel = job.stream * channels + get_global_id(1) % channels;
  const ulong m = job.first + index, centre = m * decimation;
  input += channel * ((size_t)input_mask + 1);
  float2 sum = 0;
  for (uint j = member; j < (index < job.count ? tap_count : 0); j += team) {
    sum += times(input[((uint)centre - tap_count / 2 + j) & input_mask], taps[j]);
  }
  sum = team_sum(sum, team, partial);
  if (member == 0 && index < job.count) {
    output[channel * ((size_t)output_mask + 1) + (m & output_mask)] = times(sum, unwind(shift * centre >> 32));
  }
}

/// Each move copies the frame at one place to another. No frame is both read and written.
KERNEL(GROUP_SIZE)
move_frames(__global const uint2* moves, uint first_move, uint points, __global float2* frames) {
  const uint groups = (points + GROUP_SIZE - 1) / GROUP_SIZE;
  const uint n = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0);
  const uint2 move = moves[first_move + get_group_id(0) / groups];
  if (n < points) frames[(size_t)move.y * points + n] = frames[(size_t)move.x * points + n];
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
