// The test for impulses of kernels/host/excision.cpp, which both forms of conditioning share.

/// Defines the power that a block is turned down to unless it is narrowband, for block powers in that address space
/// that lie `stride` floats apart. It is the block's own if that does not stand out.
#define DEFINE_LEVEL_AROUND(space)                                                                                 \
  INLINE float space##_level_around(const FrameJob* job, __##space const float* powers, uint stride, uint block) { \
    const uint blocks = job->length / BLOCK_SAMPLES;                                                               \
    const float own = powers[block * stride];                                                                      \
    float2 quiet = 0;                                                                                              \
    for (uint i = 0; i <= 2 * job->impulse_reach; ++i) {                                                           \
      const uint other = block + i - job->impulse_reach;                                                           \
      const float power = powers[min(min(other, other + blocks), other - blocks) * stride];                        \
      quiet += (float2)(power, 1) * (float)(IMPULSE_RATIO * power < own);                                          \
    }                                                                                                              \
    return quiet.y > 0 && 2 * quiet.y >= 3 * job->impulse_reach ? quiet.x / quiet.y : own;                         \
  }
DEFINE_LEVEL_AROUND(local)
DEFINE_LEVEL_AROUND(global)

/// From the sum of each sample's product with the one before, and the block's mean power.
INLINE float correlation_of(float2 products, float power) {
  return power > 0 ? length(products / (power * BLOCK_SAMPLES)) : 0;
}
