// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_NOISE) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_NOISE
#undef DECHIRP_SIMD_NOISE
#else
#define DECHIRP_SIMD_NOISE
#endif

#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/host/noise.hpp"
#include "kernels/simd/butterflies-inl.hpp"

// The noise estimate of kernels/reference/noise.cpp, with a segment in each lane. A level of 0 stands for none.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

using Segments = std::array<float, kMaxSegments>;

/// How far from the median a level counts in a robust mean.
struct Tolerance {
  explicit Tolerance(float sigma)
      : none(std::exp(kNoWeightSigmas * sigma)), per_factor(1 / (none - std::exp(kFullWeightSigmas * sigma))) {}

  float none;
  float per_factor;
};

HWY_INLINE Vector weight_of(Vector level, Vector median, Tolerance tolerance) {
  const Vector factor = hn::Div(hn::Max(level, median), hn::Min(level, median));
  const Vector weight =
      hn::Mul(hn::Sub(hn::Set(kFloats, tolerance.none), factor), hn::Set(kFloats, tolerance.per_factor));
  return hn::Min(hn::Max(weight, hn::Zero(kFloats)), hn::Set(kFloats, 1));
}

/// Of one set of up to kMaxSegments levels.
inline float robust_mean(std::span<const float> given, Tolerance tolerance) {
  HWY_ALIGN Segments levels{};
  std::ranges::copy(given, levels.begin());
  const auto count_over = [&](float bar) HWY_ATTR {
    std::size_t count = 0;
    for (std::size_t i = 0; i < given.size(); i += kLanes) {
      count += hn::CountTrue(kFloats, hn::Gt(hn::Load(kFloats, &levels[i]), hn::Set(kFloats, bar)));
    }
    return count;
  };
  const std::size_t count = count_over(0);
  if (count == 0) return 0;
  // The lower median is the least level that has no more than half of them above it.
  float too_low = 0;
  float median = std::numeric_limits<float>::infinity();
  for (const float level : given) {
    if (std::min(level - too_low, median - level) > 0) (2 * count_over(level) <= count ? median : too_low) = level;
  }
  Vector sum = hn::Zero(kFloats);
  Vector weights = hn::Zero(kFloats);
  for (std::size_t i = 0; i < given.size(); i += kLanes) {
    const Vector level = hn::Load(kFloats, &levels[i]);
    const Vector weight = weight_of(level, hn::Set(kFloats, median), tolerance);
    sum = hn::MulAdd(weight, level, sum);
    weights = hn::Add(weights, weight);
  }
  return sum_of_lanes(sum) / sum_of_lanes(weights);
}

inline constexpr std::size_t kNetworkRows = 32;
static_assert(kNoiseFrames <= kNetworkRows);

/// Batcher's odd-even merge: sorts the kCount rows that lie kStride apart, whose halves are sorted. The compiler drops
/// the comparisons on which the median does not depend.
template <std::size_t kCount, std::size_t kStride>
HWY_INLINE void merge_rows(Vector* rows) {
  if constexpr (kCount > 2) {
    merge_rows<kCount / 2, 2 * kStride>(rows);
    merge_rows<kCount / 2, 2 * kStride>(rows + kStride);
  }
  DECHIRP_UNROLL for (std::size_t i = kCount > 2 ? 1 : 0; i + 1 < kCount; i += 2) {
    const Vector low = hn::Min(rows[i * kStride], rows[(i + 1) * kStride]);
    rows[(i + 1) * kStride] = hn::Max(rows[i * kStride], rows[(i + 1) * kStride]);
    rows[i * kStride] = low;
  }
}

/// Of rows[kFirst] to rows[kFirst + kCount - 1], from `lane` on. What is absent becomes infinity and 0 in turn, which
/// keeps the lower median of the rest in the middle.
template <std::size_t kCount, std::size_t kFirst = 0>
HWY_INLINE void sort_rows(std::span<const float* const> rows, std::size_t lane, Vector& filler, Vector* sorted) {
  if constexpr (kCount == 1) {
    const Vector level = kFirst < rows.size() ? hn::LoadU(kFloats, rows[kFirst] + lane) : hn::Zero(kFloats);
    const auto absent = hn::Eq(level, hn::Zero(kFloats));
    filler = hn::Xor(filler, hn::IfThenElseZero(absent, hn::Set(kFloats, std::numeric_limits<float>::infinity())));
    sorted[kFirst] = hn::IfThenElse(absent, filler, level);
  } else {
    sort_rows<kCount / 2, kFirst>(rows, lane, filler, sorted);
    sort_rows<kCount / 2, kFirst + kCount / 2>(rows, lane, filler, sorted);
    merge_rows<kCount, 1>(sorted + kFirst);
  }
}

/// For each lane from `lane` on, the robust mean over up to kNetworkRows rows.
HWY_NOINLINE inline Vector robust_means(std::span<const float* const> rows, std::size_t lane, Tolerance tolerance) {
  const Vector zero = hn::Zero(kFloats);
  Vector sorted[kNetworkRows];
  Vector filler = zero;
  sort_rows<kNetworkRows>(rows, lane, filler, sorted);
  const Vector middle = sorted[kNetworkRows / 2 - 1];
  const auto any = hn::Gt(middle, zero);
  const Vector median = hn::IfThenElse(any, middle, hn::Set(kFloats, 1));
  Vector sum = zero;
  Vector weights = zero;
  for (const float* row : rows) {
    const Vector level = hn::LoadU(kFloats, row + lane);
    const Vector weight = weight_of(level, median, tolerance);
    sum = hn::MulAdd(weight, level, sum);
    weights = hn::Add(weights, weight);
  }
  return hn::IfThenElseZero(any, hn::Div(sum, weights));
}

/// The segments with `reach` more at either end, which are absent or come from the other end.
class Extended {
 public:
  Extended(const Segments& levels, std::size_t segments, std::size_t reach, bool wraps) : width_(2 * reach + 1) {
    std::copy_n(levels.begin(), segments, levels_.begin() + reach);
    if (!wraps) return;
    std::copy_n(levels.begin() + (segments - reach), reach, levels_.begin());
    std::copy_n(levels.begin(), reach, levels_.begin() + reach + segments);
  }

  [[nodiscard]] Vector below(std::size_t segment) const { return hn::LoadU(kFloats, &levels_[segment]); }
  [[nodiscard]] Vector above(std::size_t segment) const { return below(segment + width_ - 1); }

  /// Over the neighbours of each segment from `first` on.
  [[nodiscard]] Vector local_means(std::size_t first, Tolerance tolerance) const {
    if (width_ <= kNetworkRows) {
      std::array<const float*, kNetworkRows> rows;
      for (std::size_t i = 0; i < width_; ++i) rows[i] = &levels_[i];
      return robust_means({rows.data(), width_}, first, tolerance);
    }
    HWY_ALIGN std::array<float, kLanes> means;
    for (std::size_t i = 0; i < kLanes; ++i) means[i] = robust_mean({&levels_[first + i], width_}, tolerance);
    return hn::Load(kFloats, means.data());
  }

 private:
  std::array<float, 2 * kMaxSegments> levels_{};
  std::size_t width_;
};

inline Segments smooth_levels(const Conditioning& plan, const Segments& steady, Tolerance tolerance) {
  const std::size_t segments = plan.segments();
  const std::size_t reach = plan.flatten_reach;
  const Extended cut_off(steady, segments, reach, false);
  const Extended wrapped(steady, segments, reach, true);
  Segments smooth{};
  for (std::size_t s = 0; reach > 0 && s < segments; s += kLanes) {
    Vector local = cut_off.local_means(s, tolerance);
    if (s < reach || s + kLanes + reach > segments) local = hn::Max(local, wrapped.local_means(s, tolerance));
    hn::StoreU(local, kFloats, &smooth[s]);
  }
  const std::span used(smooth.data(), segments);
  if (std::ranges::count(used, 0.0F) > 0)
    std::ranges::replace(used, 0.0F, robust_mean({steady.data(), segments}, tolerance));
  return smooth;
}

/// Puts back the tops of bulges, and applies the floors.
inline Segments bandpass_of(const Conditioning& plan, const Segments& smooth, float floor) {
  const std::size_t segments = plan.segments();
  const Extended wrapped(smooth, segments, plan.flatten_reach, true);
  const Vector one = hn::Set(kFloats, 1);
  Segments bandpass{};
  Vector sum = hn::Zero(kFloats);
  for (std::size_t s = 0; s < segments; s += kLanes) {
    const auto inside = hn::FirstN(kFloats, std::min(segments - s, kLanes));
    const Vector level = hn::IfThenElseZero(inside, hn::LoadU(kFloats, &smooth[s]));
    const Vector bulge = hn::Mul(hn::Div(level, wrapped.below(s)), hn::Div(level, wrapped.above(s)));
    const Vector counted = hn::IfThenElse(inside, hn::Min(hn::Max(bulge, one), hn::Set(kFloats, kLargestBulge)), one);
    const Vector lifted =
        hn::Mul(level, hn::Exp(kFloats, hn::Mul(hn::Set(kFloats, kBulgePower), hn::Log(kFloats, counted))));
    hn::StoreU(lifted, kFloats, &bandpass[s]);
    sum = hn::Add(sum, lifted);
  }
  const float least = std::max<float>(floor, kLeakageFloor * sum_of_lanes(sum) / segments);
  for (float& level : bandpass) level = std::max(level, least);
  return bandpass;
}

inline float sudden_change(const BankPlan& bank, const FrameLevels<float>& frame, const Segments& steady,
                           Tolerance tolerance) {
  const Conditioning& plan = bank.conditioning.value();
  const Vector zero = hn::Zero(kFloats);
  Segments ratios;
  std::size_t count = 0;
  for (std::size_t s = 0; s < plan.segments(); s += kLanes) {
    const Vector before = hn::LoadU(kFloats, &steady[s]);
    const Vector now = hn::LoadU(kFloats, &frame.levels[s]);
    const auto measured = hn::Gt(hn::Min(before, now), zero);
    hn::StoreU(hn::IfThenElseZero(measured, hn::Div(now, hn::Max(before, hn::Set(kFloats, frame.floor)))), kFloats,
               &ratios[s]);
    count += hn::CountTrue(kFloats, measured);
  }
  if (count == 0) return 1;
  return counted_change(bank, robust_mean({ratios.data(), plan.segments()}, tolerance), count, frame.weight);
}

inline float filtered_level(const Conditioning& plan, const Segments& steady, const Segments& bandpass, float floor) {
  float level = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    level += plan.segment_share[s] * (steady[s] > 0 ? std::max(steady[s], floor) / bandpass[s] : 1);
  }
  return level;
}

inline NoiseEstimate<float> estimate_noise(const BankPlan& bank, std::span<const FrameLevels<float>* const> frames) {
  const Conditioning& plan = bank.conditioning.value();
  const FrameLevels<float>& current = *frames.back();
  const Witnesses<float> witnesses(plan, frames);
  if (witnesses.count == 0) return {};

  const Tolerance in_one_frame(plan.segment_sigma);
  Segments steady{};
  for (std::size_t s = 0; s < plan.segments(); s += kLanes) {
    hn::StoreU(robust_means({witnesses.levels.data(), witnesses.count}, s, in_one_frame), kFloats, &steady[s]);
  }
  const Segments smooth = smooth_levels(plan, steady, Tolerance(witnesses.band_sigma));
  NoiseEstimate<float> estimate{bandpass_of(plan, smooth, current.floor), 1, witnesses.evidence};
  if (!plan.segment_share.empty()) estimate.remainder = filtered_level(plan, steady, estimate.bandpass, current.floor);
  if (bank.circular) estimate.remainder *= sudden_change(bank, current, steady, in_one_frame);
  return estimate;
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
