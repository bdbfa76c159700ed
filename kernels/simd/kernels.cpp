#include "kernels/simd/kernels.hpp"

// Each target costs compile time, and the others add nothing to arithmetic on floats or have vectors of no fixed size.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/channels-inl.hpp"
#include "kernels/simd/conditioning-inl.hpp"
#include "kernels/simd/factors-inl.hpp"
#include "kernels/simd/fused-inl.hpp"
#include "kernels/simd/lines-inl.hpp"
#include "kernels/simd/noise-inl.hpp"
#include "kernels/simd/rows-inl.hpp"
#include "kernels/simd/tree-inl.hpp"
#include "kernels/simd/windows-inl.hpp"

namespace dechirp::simd::HWY_NAMESPACE {

const Kernels kKernels{.target = hwy::TargetName(HWY_TARGET),
                       .lanes = kLanes,
                       .max_radix = kMaxRadix,
                       .unwind = unwind,
                       .multiply = multiply,
                       .gather_split = gather_split,
                       .transpose_split = transpose_split,
                       .fused_transform = fused_transform,
                       .conditioning = {dot, survey, centre, taper, sum_segments, estimate_noise, flatten},
                       .row_kernels = row_kernels,
                       .any_wide_boxcar_passes = any_wide_boxcar_passes,
                       .sieve = sieve,
                       .sum_line = sum_line,
                       .sum_runs = sum_runs,
                       .sift_line = sift_line,
                       .widen_line = widen_line,
                       .tree = {add_rows, largest_boxcars},
                       .filter_tile = filter_tile};

}  // namespace dechirp::simd::HWY_NAMESPACE

#if HWY_ONCE
namespace dechirp::simd {

std::vector<const Kernels*> supported_kernels() {
  const std::pair<std::int64_t, const Kernels*> compiled[] = {{HWY_AVX3, HWY_CHOOSE_AVX3(kKernels)},
                                                              {HWY_AVX2, HWY_CHOOSE_AVX2(kKernels)},
                                                              {HWY_SSE4, HWY_CHOOSE_SSE4(kKernels)},
                                                              {HWY_NEON, HWY_CHOOSE_NEON(kKernels)}};
  std::vector<const Kernels*> supported;
  for (const auto& [target, kernels] : compiled) {
    if (kernels != nullptr && (hwy::SupportedTargets() & target) != 0) supported.push_back(kernels);
  }
  const Kernels* fallback = HWY_CHOOSE_FALLBACK(kKernels);
  if (supported.empty() || supported.back() != fallback) supported.push_back(fallback);
  return supported;
}

}  // namespace dechirp::simd
#endif
