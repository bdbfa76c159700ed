// The test for impulses of kernels/host/excision.cpp, which both forms of conditioning share.

/// Defines the level around a block, for block powers in that address space that lie `stride` floats apart. It is the
/// block's own if that does not stand out. `is_brief` is for a radar's pulse.
#define DEFINE_LEVEL_AROUND(space)                                                                                \
  INLINE float2 space##_blocks_under(const FrameJob* job, __##space const float* powers, uint stride, uint block, \
                                     float bar) {                                                                 \
    const uint blocks = job->length / BLOCK_SAMPLES;                                                              \
    float2 sum = 0;                                                                                               \
    for (uint i = 0; i <= 2 * job->impulse_reach; ++i) {                                                          \
      const uint other = block + i - job->impulse_reach;                                                          \
      const float power = powers[min(min(other, other + blocks), other - blocks) * stride];                       \
      sum += (float2)(power, 1) * (float)(power <= bar);                                                          \
    }                                                                                                             \
    return sum;                                                                                                   \
  }                                                                                                               \
  INLINE float space##_level_around(const FrameJob* job, __##space const float* powers, uint stride, uint block,  \
                                    bool* is_brief) {                                                             \
    const float own = powers[block * stride], bar = own / IMPULSE_RATIO;                                          \
    float2 quiet = space##_blocks_under(job, powers, stride, block, bar);                                         \
    *is_brief = 8 * (2 * job->impulse_reach + 1 - quiet.y) <= 3 * job->impulse_reach;                             \
    if (own == 0 || job->impulse_reach == 0 || 2 * quiet.y < 3 * job->impulse_reach) return own;                  \
    quiet = space##_blocks_under(job, powers, stride, block, fmin(IMPULSE_RATIO * quiet.x / quiet.y, bar));       \
    return quiet.x / quiet.y;                                                                                     \
  }
DEFINE_LEVEL_AROUND(local)
DEFINE_LEVEL_AROUND(global)

/// From the sum of each sample's product with the one before, and the block's mean power.
INLINE float correlation_of(float2 products, float power) {
  return power > 0 ? length(products / (power * BLOCK_SAMPLES)) : 0;
}

/// The power that a block is left with, given the level around it.
INLINE float limited_power(float power, float level, bool is_brief, float correlation) {
  if (level == power || correlation <= NARROWBAND_CORRELATION) return level;
  return is_brief ? level * level / power : power;
}
