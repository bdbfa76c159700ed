// The least work that makes a round trip real: the power of each ci16 sample.
__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void sample_powers(__global const short2* samples,
                                                                                    __global float* powers) {
  const float2 x = convert_float2(samples[get_global_id(0)]);
  powers[get_global_id(0)] = dot(x, x);
}
