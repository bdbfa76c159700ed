// What every program starts with. NATIVE_TRIG is 1 where the start-up check found native_sin and native_cos accurate.

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
#define KERNEL(group_size) __kernel __attribute__((reqd_work_group_size(group_size, 1, 1))) void
#define SYNC_LOCAL() barrier(CLK_LOCAL_MEM_FENCE)
#define SYNC_ALL() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

/// A work-group goes through a range in rounds, of LOADS_IN_FLIGHT indices to each work-item. Loading them all before
/// using any makes a round wait for memory once.
#define ROUNDS(first, begin, end) \
  for (uint first = (begin) + get_local_id(0); first < (end); first += LOADS_IN_FLIGHT * GROUP_SIZE)
#define IN_ROUND(i) UNROLLED(i, LOADS_IN_FLIGHT)

INLINE float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE float2 times_minus_i(float2 a) { return (float2)(a.y, -a.x); }
INLINE float2 conjugate(float2 a) { return (float2)(a.x, -a.y); }
INLINE float power_of(float2 a) { return a.x * a.x + a.y * a.y; }

/// exp(i radians), within half a turn of zero.
INLINE float2 phasor(float radians) {
#if NATIVE_TRIG
  return (float2)(native_cos(radians), native_sin(radians));
#else
  return (float2)(cos(radians), sin(radians));
#endif
}

/// exp(-2 pi i phase), for a phase in units of 2^-32 turn.
INLINE float2 unwind(uint phase) { return phasor((float)as_int(phase) * (-M_PI_F / 2147483648.0f)); }

/// The sum over each `team` neighbouring work-items, for the first of them. The whole group calls this, once.
INLINE float2 team_sum(float2 mine, uint team, __local float2* values) {
  const uint me = get_local_id(0);
  values[me] = mine;
  SYNC_LOCAL();
  const uint squad = min(team, 16U);
  if (me % squad == 0) {
    for (uint i = 1; i < squad; ++i) mine += values[me + i];
    values[me] = mine;
  }
  SYNC_LOCAL();
  if (me % team == 0) {
    for (uint i = squad; i < team; i += squad) mine += values[me + i];
  }
  return mine;
}
