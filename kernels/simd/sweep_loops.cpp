#include "kernels/simd/sweep_loops.hpp"

// The same targets as in kernels.cpp.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sweep_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/butterflies-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {
namespace {

void taper_sweep(const Iq* in, const float* taper, float late, std::size_t count, Iq* out) {
  for (std::size_t n = 0; n < count; n += kLanes) {
    const Vector here = hn::LoadU(kFloats, taper + n);
    const Vector weight = hn::MulAdd(hn::Set(kFloats, late), hn::Sub(hn::LoadU(kFloats, taper + n + 1), here), here);
    const Complex x = load_interleaved(in + n);
    store_interleaved({hn::Mul(x.re, weight), hn::Mul(x.im, weight)}, out + n);
  }
}

void turn_bins(const Iq* coarse, const Iq* fine, std::size_t count, Iq* values) {
  for (std::size_t n = 0; n < count; n += kLanes) {
    const Iq step = coarse[n / SweepLoops::kRun];
    const Complex phasor = times(Complex{hn::Set(kFloats, step.real()), hn::Set(kFloats, step.imag())},
                                 load_interleaved(fine + n % SweepLoops::kRun));
    store_interleaved(times(load_interleaved(values + n), phasor), values + n);
  }
}

void multiply_bins(const Iq* factors, std::size_t count, Iq* values) {
  for (std::size_t n = 0; n < count; n += kLanes)
    store_interleaved(times(load_interleaved(values + n), load_interleaved(factors + n)), values + n);
}

float add_bin_powers(const Iq* values, std::size_t count, float* sums) {
  Vector largest = hn::Zero(kFloats);
  for (std::size_t n = 0; n < count; n += kLanes) {
    const Vector sum = hn::Add(hn::LoadU(kFloats, sums + n), power(load_interleaved(values + n)));
    hn::StoreU(sum, kFloats, sums + n);
    largest = hn::Max(largest, sum);
  }
  return largest_lane(largest);
}

void list_sweep_loops(SweepLoops* loops) { *loops = {taper_sweep, turn_bins, multiply_bins, add_bin_powers}; }

}  // namespace
}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dechirp::simd {

HWY_EXPORT(list_sweep_loops);

SweepLoops sweep_loops() {
  SweepLoops loops{};
  HWY_DYNAMIC_DISPATCH(list_sweep_loops)(&loops);
  return loops;
}

}  // namespace dechirp::simd
#endif
