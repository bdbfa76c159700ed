// Unpacking, as in kernels/host/front_end.cpp. A ring is [stream][channel][position & mask], and a missing sample is
// NaN.

/// Mirrors UnpackJob in front_end.hpp.
typedef struct {
  uint component, sample_bytes, is_complex, channels;
  float q_sign;
  uint ring_mask, position, samples, stream, first_word;
} UnpackJob;

/// The first four mirror Component in sample_format.hpp.
enum Component { kF32, kI16, kI8, kU8, kMissing };

/// The bits of a sample's I and Q, at the low ends of two words.
INLINE uint2 read_bits(const UnpackJob* job, __global const uint* wire, uint n, uint channel) {
  const size_t byte = ((size_t)n * job->channels + channel) * job->sample_bytes;
  const uint first = wire[byte / 4] >> byte % 4 * 8, second = wire[byte / 4 + job->sample_bytes / 8];
  return (uint2)(first, job->component == kF32 ? second : first >> job->sample_bytes * 4);
}

INLINE float decode(uint bits, uint component, bool* clipped) {
  const uint top = component == kI16 ? USHRT_MAX : UCHAR_MAX, sign = component == kU8 ? 0 : top / 2 + 1;
  const uint offset = (bits ^ sign) & top;
  const bool is_integer = component != kF32 && component != kMissing;
  *clipped |= is_integer && (offset == 0 || offset == top);
  return is_integer ? offset - (component == kU8 ? U8_ZERO : sign) : component == kF32 ? as_float(bits) : NAN;
}

/// The group unpacks one input's samples from `begin` to `end`. The summary's first words count the clipped ones
/// of each stream.
INLINE void unpack_samples(UnpackJob job, uint channel, uint begin, uint end, __global const uint* wire,
                           __global float2* ring, __global uint* summary) {
  wire += job.first_word;
  ring += (job.stream * job.channels + channel) * ((size_t)job.ring_mask + 1);
  uint clipped_samples = 0;
  ROUNDS(first, begin, end) {
    uint2 bits[LOADS_IN_FLIGHT];
    IN_ROUND(i) bits[i] = read_bits(&job, wire, min(first + i * GROUP_SIZE, end - 1), channel);
    IN_ROUND(i) {
      const uint n = first + i * GROUP_SIZE;
      bool clipped = false;
      const float2 x = (float2)(decode(bits[i].x, job.component, &clipped),
                                job.is_complex ? job.q_sign * decode(bits[i].y, job.component, &clipped) : 0);
      const bool sound = fabs(x.x) <= LARGEST_SAMPLE && fabs(x.y) <= LARGEST_SAMPLE;
      if (n < end) ring[(job.position + n) & job.ring_mask] = sound ? x : (float2)(NAN);
      clipped_samples += clipped && n < end;
    }
  }
  if (clipped_samples) atomic_add(summary + job.stream, clipped_samples);
}
