// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_WINDOWS) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_WINDOWS
#undef DECHIRP_SIMD_WINDOWS
#else
#define DECHIRP_SIMD_WINDOWS
#endif

#include <algorithm>

#include "kernels/host/peak_finder.hpp"
#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"

// Quick ways to spare the peak finder the rows, and the parts of rows, that hold no peak.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

/// Returns the largest sum of two neighbouring `parts`, and leaves the sums that start at even places in `sums`,
/// which may be `parts` itself.
inline float widen(std::span<const float> parts, float* sums) {
  Vector largest = hn::Zero(kFloats);
  std::size_t i = 0;
  for (; i + 2 * kLanes < parts.size(); i += 2 * kLanes) {
    const float* from = &parts[i];
    const Vector first = hn::Add(hn::LoadU(kFloats, from), hn::LoadU(kFloats, from + 1));
    const Vector second = hn::Add(hn::LoadU(kFloats, from + kLanes), hn::LoadU(kFloats, from + kLanes + 1));
    largest = hn::Max(largest, hn::Max(first, second));
#if HWY_TARGET == HWY_SCALAR
    hn::Store(first, kFloats, sums + i / 2);
#else
    hn::Store(hn::ConcatEven(kFloats, second, first), kFloats, sums + i / 2);
#endif
  }
  float most = largest_lane(largest);
  for (; i + 1 < parts.size(); ++i) {
    const float sum = parts[i] + parts[i + 1];
    most = std::max(most, sum);
    if (i % 2 == 0) sums[i / 2] = sum;
  }
  return most;
}

inline bool any_wide_boxcar_passes(std::span<const float> row, std::span<const Boxcar> boxcars, float* sums) {
  std::span<const float> halves = row;
  std::uint32_t width = 1;
  for (const Boxcar& boxcar : boxcars) {
    if (boxcar.width == 1) continue;
    float largest = 0;
    for (; width < boxcar.width; width *= 2) {
      largest = widen(halves, sums);
      halves = {sums, halves.size() / 2};
    }
    if (largest >= boxcar.threshold) return true;
  }
  return false;
}

HWY_INLINE Vector sum_of_steps(const float* first, std::size_t count) {
  Vector sum = hn::LoadU(kFloats, first);
  DECHIRP_UNROLL for (std::size_t i = 1; i < count; ++i) sum = hn::Add(sum, hn::LoadU(kFloats, first + i));
  return sum;
}

/// Leaves the ends of the row, where the reference cells wrap or do not fit, to the caller.
template <std::size_t kWindowSteps>
std::int64_t sift_windows(std::span<const float> steps, const Boxcar& boxcar, std::size_t first, float bar) {
  constexpr std::size_t kReach = kGuardSteps + kReferenceSteps;
  if (first < kReach) return first;
  const Vector threshold = hn::Set(kFloats, boxcar.threshold);
  const std::uint32_t reference_cells = kReferenceSteps * boxcar.width / kWindowSteps;
  const Vector least_contrast = hn::Set(kFloats, kRoundingMargin * boxcar.threshold / reference_cells);
  for (; first + kLanes + kWindowSteps + kReach <= steps.size(); first += kLanes) {
    const float* window = &steps[first];
    const Vector sum = sum_of_steps(window, kWindowSteps);
    const auto passes = hn::Ge(sum, threshold);
    if (hn::AllFalse(kFloats, passes)) continue;
    const auto summit = hn::And(hn::Gt(sum, sum_of_steps(window - 1, kWindowSteps)),
                                hn::Ge(sum, sum_of_steps(window + 1, kWindowSteps)));
    const Vector reference = hn::Min(sum_of_steps(window - kReach, kReferenceSteps),
                                     sum_of_steps(window + kWindowSteps + kGuardSteps, kReferenceSteps));
    const auto sharp =
        hn::Ge(hn::Mul(sum, hn::Set(kFloats, boxcar.quiet_reference)), hn::Mul(least_contrast, reference));
    const auto wanted = hn::And(hn::And(passes, summit), hn::Or(sharp, hn::Gt(sum, hn::Set(kFloats, bar))));
    if (!hn::AllFalse(kFloats, wanted)) return first + hn::FindFirstTrue(kFloats, wanted);
  }
  return first;
}

inline std::int64_t sieve(std::span<const float> steps, const Boxcar& boxcar, std::int64_t first, float bar) {
  return boxcar.width == 1 ? sift_windows<1>(steps, boxcar, first, bar) : sift_windows<2>(steps, boxcar, first, bar);
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
