/// Samples the whole circle, with a step that is no round fraction of it.
KERNEL(1) sample_circle(__global float2* phasors, uint step) {
  phasors[get_global_id(0)] = unwind(get_global_id(0) * step);
}
