// Unpacking and tuning, as in kernels/host/front_end.cpp. A ring is [channel][position & mask], and a missing sample
// is NaN.

/// The sum over each `team` neighbouring work-items, for the first of them. The whole group calls this, once.
INLINE float2 team_sum(float2 mine, uint team, __local float2* values) {
  const uint me = get_local_id(0);
  values[me] = mine;
  SYNC_LOCAL();
  if (me % team == 0) {
    for (uint i = 1; i < team; ++i) mine += values[me + i];
  }
  return mine;
}

/// The first four mirror Component in sample_format.hpp.
enum Component { kF32, kI16, kI8, kU8, kMissing };

INLINE float read_component(__global const void* wire, uint component, size_t at, bool* clipped) {
  if (component == kMissing) return NAN;
  if (component == kF32) return ((__global const float*)wire)[at];
  if (component == kI16) {
    const short value = ((__global const short*)wire)[at];
    *clipped |= value == SHRT_MIN || value == SHRT_MAX;
    return value;
  }
  const uchar offset = ((__global const uchar*)wire)[at] ^ (component == kI8 ? 0x80 : 0);
  *clipped |= offset == 0 || offset == UCHAR_MAX;
  return offset - (component == kI8 ? 128.0f : U8_ZERO);
}

/// The count of clipped samples is the summary's first word.
KERNEL(GROUP_SIZE)
unpack(__global const uchar* wire, uint component, uint parts, float q_sign, uint position, uint samples,
       __global float2* ring, uint mask, __global uint* summary) {
  const uint n = get_global_id(0), channel = get_global_id(1);
  if (n >= samples) return;
  const size_t at = ((size_t)n * get_global_size(1) + channel) * parts;
  bool clipped = false;
  const float i = read_component(wire, component, at, &clipped);
  const float q = parts == 2 ? read_component(wire, component, at + 1, &clipped) : 0;
  const bool sound = fabs(i) <= LARGEST_SAMPLE && fabs(q) <= LARGEST_SAMPLE;
  ring[channel * ((size_t)mask + 1) + ((position + n) & mask)] = sound ? (float2)(i, q_sign * q) : (float2)(NAN);
  if (clipped) atomic_inc(summary);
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

/// A replica search's source s is the span s / shifts at the Doppler shift s % shifts, and has `terms` frames.
KERNEL(GROUP_SIZE)
shift_frames(__global const float2* frames, uint length, uint terms, __global const ulong* dopplers, uint shifts,
             uint first_source, __global float2* shifted) {
  const uint groups = (length + GROUP_SIZE - 1) / GROUP_SIZE, frame = get_group_id(0) / groups;
  const uint n = get_group_id(0) % groups * GROUP_SIZE + get_local_id(0), source = first_source + frame / terms;
  if (n >= length) return;
  const float2 x = frames[(size_t)(source / shifts * terms + frame % terms) * length + n];
  shifted[(size_t)frame * length + n] = times(x, unwind(dopplers[source % shifts] * n >> 32));
}
