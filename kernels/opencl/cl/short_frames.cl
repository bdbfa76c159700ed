// All of conditioning in one kernel, for frames that one work-group can transform. A launch costs the host more time
// than any of these steps costs the device.

/// Lanes beyond the first only repeat its work.
INLINE void transform_frame(__global const float2* points, __global float2* bins, __local void* tile) {
  const uint t = my_thread();
  float2 v[POINTS];
  SYNC_ALL();
  UNROLLED(i, POINTS) v[i] = points[t + i * THREADS];
  transform(v, tile, t, false);
  if (my_lane() == 0) UNROLLED(i, POINTS) bins[t + i * THREADS] = v[i];
  SYNC_ALL();
}

/// A frame's estimate needs the frames before it measured, so a job of several frames takes one launch that
/// `measures` and one that `flattens`. A job of one frame may also leave its samples to be unpacked here.
KERNEL(GROUP_SIZE)
condition(FrameJob job, uint measures, uint flattens, uint team, UnpackJob unpacking, __global const uint* wire,
          __global float2* ring, __global const float* window, __global float8* partial, __global float2* staged,
          __global float2* spectra, __global const uint* edges, __global const uint* places,
          __global const float* segment_share, __global const float2* carrier, __global Record* history,
          __global float2* frames, __global uint* summary) {
  __local float8 memory[(LOCAL_BYTES > sizeof(Estimate) ? LOCAL_BYTES : sizeof(Estimate)) / sizeof(float8) + 1];
  const size_t first = get_group_id(0) * job.length;
  if (measures) {
    unpack_samples(unpacking, get_group_id(0), 0, unpacking.samples, wire, ring, summary);
    SYNC_ALL();
    cut_frame(job, job.impulse_limit > 0 ? kFindMean : kFindValid, kRounds, ring, window, partial, staged, history,
              summary, memory);
    transform_frame(staged + first, spectra + first, memory);
    measure_segments(job, team, spectra, edges, places, history, (__local float2*)memory);
    SYNC_ALL();
  }
  if (flattens) {
    flatten_frame(job, spectra, history, segment_share, places, carrier, carrier ? frames : staged, summary,
                  (__local Estimate*)memory);
    if (!carrier) transform_frame(staged + first, frames + (size_t)job.first_item * job.length + first, memory);
  }
}
