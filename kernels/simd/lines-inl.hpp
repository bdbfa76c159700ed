// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_LINES) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_LINES
#undef DECHIRP_SIMD_LINES
#else
#define DECHIRP_SIMD_LINES
#endif

#include <array>

#include "kernels/host/line_sums.hpp"
#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/kernels.hpp"

// Sums along the screen's lines, and quick ways to spare LineScorer the runs that cannot change a score.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

template <std::size_t kTerms>
HWY_NOINLINE float sum_terms(const Line& line, std::size_t bins, float* sums) {
  const std::array terms = line.terms;
  Vector largest = hn::Zero(kFloats);
  for (std::size_t bin = 0; bin < bins; bin += kLanes) {
    Vector sum = hn::LoadU(kFloats, terms[0] + bin);
    DECHIRP_UNROLL for (std::size_t i = 1; i < kTerms; ++i) sum = hn::Add(sum, hn::LoadU(kFloats, terms[i] + bin));
    hn::Store(sum, kFloats, sums + bin);
    largest = hn::Max(largest, sum);
  }
  return largest_lane(largest);
}

inline float sum_line(const Line& line, std::size_t bins, float* sums) {
  static constexpr std::array<decltype(&sum_terms<1>), kMaxLineTerms> kByCount{
      sum_terms<1>, sum_terms<2>, sum_terms<3>, sum_terms<4>, sum_terms<5>, sum_terms<6>, sum_terms<7>, sum_terms<8>};
  return kByCount[line.count - 1](line, bins, sums);
}

/// The even and the odd ones of two vectors' values.
HWY_INLINE std::array<Vector, 2> deal(Vector low, Vector high) {
#if HWY_TARGET == HWY_SCALAR
  return {low, high};
#else
  return {hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low)};
#endif
}

inline std::array<float, 2> sum_runs(const float* sums, std::size_t bins, float* run_sums) {
  Vector largest_two = hn::Zero(kFloats);
  Vector largest_four = hn::Zero(kFloats);
  for (std::size_t bin = 0; bin < bins; bin += 2 * kLanes) {
    const float* from = sums + bin;
    const auto [first, second] = deal(hn::Load(kFloats, from), hn::Load(kFloats, from + kLanes));
    const auto [third, fourth] = deal(hn::LoadU(kFloats, from + 2), hn::LoadU(kFloats, from + kLanes + 2));
    const Vector two = hn::Add(first, second);
    const Vector four = hn::Add(two, hn::Add(third, fourth));
    largest_two = hn::Max(largest_two, hn::Max(two, hn::Add(second, third)));
    largest_four = hn::Max(largest_four, four);
    if (kLanes > 1 || bin % kRunBins == 0) {
      hn::StoreU(deal(four, hn::Zero(kFloats))[0], kFloats, run_sums + bin / kRunBins);
    }
  }
  return {largest_lane(largest_two), largest_lane(largest_four)};
}

HWY_INLINE hn::Mask<Floats> is_within(Vector sums, const SumRange& range) {
  return hn::And(hn::Ge(sums, hn::Set(kFloats, range.least * kRoundingMargin)),
                 hn::Le(sums, hn::Set(kFloats, range.most / kRoundingMargin)));
}

inline std::size_t sift_line(const Line& line, const LineSieve& sieve, std::size_t first) {
  const Vector least_alone = hn::Set(kFloats, sieve.least_alone * kRoundingMargin);
  const Vector least_anywhere = hn::Set(kFloats, sieve.least_anywhere * kRoundingMargin);
  const Vector largest_share = hn::Set(kFloats, sieve.largest_share / kRoundingMargin);
  const Vector loud = hn::Set(kFloats, kLoudReference / kRoundingMargin);
  for (; first < sieve.bins; first += kLanes) {
    const float* from = sieve.sums + first;
    const Vector sum = hn::LoadU(kFloats, from);
    const Vector loudness = hn::LoadU(kFloats, sieve.loudness + first);
    auto wanted = hn::Ge(sum, hn::Mul(least_alone, loudness));
    if (!hn::AllFalse(kFloats, wanted)) {
      Vector largest = hn::Zero(kFloats);
      for (std::size_t i = 0; i < line.count; ++i)
        largest = hn::Max(largest, hn::LoadU(kFloats, line.terms[i] + first));
      wanted = hn::And(wanted, hn::Le(largest, hn::Mul(largest_share, sum)));
    }
    wanted = hn::Or(wanted, hn::Ge(sum, least_anywhere));
    if (sieve.has_boxcars) {
      const Vector two = hn::Add(sum, hn::LoadU(kFloats, from + 1));
      const Vector four = hn::Add(two, hn::Add(hn::LoadU(kFloats, from + 2), hn::LoadU(kFloats, from + 3)));
      const auto faint = hn::Or(is_within(two, sieve.faint[0]), is_within(four, sieve.faint[1]));
      wanted = hn::Or(wanted, hn::And(faint, hn::Lt(loudness, loud)));
    }
    if (!hn::AllFalse(kFloats, wanted)) return first + hn::FindFirstTrue(kFloats, wanted);
  }
  return first;
}

inline WideSums widen_line(std::span<const float> halves, SumRange faint, float quiet, float* wider) {
  Vector strongest = hn::Zero(kFloats);
  Vector isolated = hn::Zero(kFloats);
  const auto sum_from = [](const float* first)
                            HWY_ATTR { return hn::Add(hn::LoadU(kFloats, first), hn::LoadU(kFloats, first + 1)); };
  const auto take = [&](const float* first) HWY_ATTR {
    const Vector sum = sum_from(first);
    strongest = hn::Max(strongest, sum);
    const auto is_faint =
        hn::And(hn::Ge(sum, hn::Set(kFloats, faint.least)), hn::Lt(sum, hn::Set(kFloats, faint.most)));
    if (!hn::AllFalse(kFloats, is_faint)) {
      const auto is_alone = hn::Lt(hn::Max(sum_from(first - 3), sum_from(first + 3)), hn::Set(kFloats, quiet));
      isolated = hn::Max(isolated, hn::IfThenElseZero(hn::And(is_faint, is_alone), sum));
    }
    return sum;
  };
  for (std::size_t i = 0; i < halves.size(); i += 2 * kLanes) {
    hn::Store(deal(take(&halves[i]), take(&halves[i] + kLanes))[0], kFloats, wider + i / 2);
  }
  return {largest_lane(strongest), largest_lane(isolated)};
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
