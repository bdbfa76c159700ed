// As kernels/host/spectra_ring.cpp.

/// Mirrors SpectraJob in spectra_input.cpp. A value is one channel of one spectrum.
typedef struct {
  ulong ring_values, first_value;
  uint component, inputs, channels, values;
} SpectraJob;

INLINE float stored_power(__global const uchar* wire, uint component, size_t i) {
  switch (component) {
    case kF32:
      return ((__global const float*)wire)[i];
    case kI16:
      return ((__global const short*)wire)[i];
    case kI8:
      return (char)wire[i];
    case kU8:
      return wire[i];
    default:
      return NAN;
  }
}

KERNEL(GROUP_SIZE) unpack_spectra(SpectraJob job, __global const uchar* wire, __global float* ring) {
  const uint first = get_group_id(0) * VALUES_PER_ITEM * GROUP_SIZE + get_local_id(0);
  float powers[VALUES_PER_ITEM];
  if (job.inputs == 1 && job.component == kU8) {
    UNROLLED(i, VALUES_PER_ITEM) powers[i] = wire[min(first + i * GROUP_SIZE, job.values - 1)];
  } else if (job.inputs == 1 && job.component == kF32) {
    UNROLLED(i, VALUES_PER_ITEM) powers[i] = stored_power(wire, kF32, min(first + i * GROUP_SIZE, job.values - 1));
  } else {
    UNROLLED(i, VALUES_PER_ITEM) {
      const uint value = min(first + i * GROUP_SIZE, job.values - 1);
      const size_t stored = (size_t)(value / job.channels) * job.channels * (job.inputs - 1) + value;
      powers[i] = 0;
      for (size_t input = 0; input < job.inputs; ++input)
        powers[i] += stored_power(wire, job.component, stored + input * job.channels);
    }
  }
  UNROLLED(i, VALUES_PER_ITEM) {
    const ulong place = job.first_value + first + i * GROUP_SIZE;
    if (first + i * GROUP_SIZE < job.values)
      ring[place < job.ring_values ? place : place - job.ring_values] =
          fabs(powers[i]) <= LARGEST_POWER ? powers[i] : NAN;
  }
}
