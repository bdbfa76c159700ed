// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_CONDITIONING) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_CONDITIONING
#undef DECHIRP_SIMD_CONDITIONING
#else
#define DECHIRP_SIMD_CONDITIONING
#endif

#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <array>

#include "kernels/host/arithmetic.hpp"
#include "kernels/simd/butterflies-inl.hpp"
#include "kernels/simd/conditioning.hpp"

// The passes over a frame's samples and bins.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

HWY_INLINE auto is_present(Vector values) { return hn::Eq(values, values); }

inline Iq dot(const Iq* a, const Iq* b, std::size_t count) {
  Complex sums{hn::Zero(kFloats), hn::Zero(kFloats)};
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Complex term = times(load_interleaved(a + i), load_interleaved(b + i));
    sums = {hn::Add(sums.re, term.re), hn::Add(sums.im, term.im)};
  }
  Iq sum(sum_of_lanes(sums.re), sum_of_lanes(sums.im));
  for (; i < count; ++i) sum += dechirp::times(a[i], b[i]);
  return sum;
}

inline SampleSums survey(std::span<const Iq> samples) {
  // Sums move to double precision this often.
  constexpr std::size_t kBatch = 64 * kLanes;
  SampleSums sums;
  for (std::size_t first = 0; first < samples.size(); first += kBatch) {
    Complex sum{hn::Zero(kFloats), hn::Zero(kFloats)};
    Vector powers = hn::Zero(kFloats);
    for (std::size_t n = first; n < std::min(first + kBatch, samples.size()); n += kLanes) {
      Complex x = load_interleaved(&samples[n]);
      const auto valid = is_present(x.re);
      x = {hn::IfThenElseZero(valid, x.re), hn::IfThenElseZero(valid, x.im)};
      sum = {hn::Add(sum.re, x.re), hn::Add(sum.im, x.im)};
      powers = hn::Add(powers, power(x));
      sums.count += hn::CountTrue(kFloats, valid);
    }
    sums.sum += std::complex<double>(sum_of_lanes(sum.re), sum_of_lanes(sum.im));
    sums.power += sum_of_lanes(powers);
  }
  return sums;
}

inline void centre(std::span<Iq> samples, Iq dc) {
  HWY_ALIGN std::array<Iq, kLanes> offsets;
  offsets.fill(dc);
  const Complex offset = load_split(reinterpret_cast<const float*>(offsets.data()));
  for (std::size_t n = 0; n < samples.size(); n += kLanes) {
    auto* parts = reinterpret_cast<float*>(&samples[n]);
    const Complex x = load_split(parts);
    store_split({hn::IfThenElseZero(is_present(x.re), hn::Sub(x.re, offset.re)),
                 hn::IfThenElseZero(is_present(x.im), hn::Sub(x.im, offset.im))},
                parts);
  }
}

inline void taper(std::span<Iq> samples, const float* window) {
  for (std::size_t n = 0; n < samples.size(); n += kLanes) {
    const Complex x = load_interleaved(&samples[n]);
    const Vector weight = hn::Load(kFloats, window + n);
    store_interleaved({hn::Mul(x.re, weight), hn::Mul(x.im, weight)}, &samples[n]);
  }
}

/// Three neighbouring bins give the spectrum through a Hann window.
inline SegmentSums sum_segments(const Iq* spectrum, std::span<const BinRun> runs) {
  SegmentSums sums;
  for (const BinRun& run : runs) {
    if (run.part == BinRun::kMasked) continue;
    const auto* parts = reinterpret_cast<const float*>(spectrum + run.first);
    const std::size_t floats = 2 * run.count;
    Vector powers = hn::Zero(kFloats);
    std::size_t counted = 0;
    for (std::size_t i = 0; i < floats; i += kLanes) {
      const Vector beside = hn::Add(hn::LoadU(kFloats, parts + i - 2), hn::LoadU(kFloats, parts + i + 2));
      const Vector twice_hann = hn::NegMulAdd(hn::Set(kFloats, 0.5F), beside, hn::LoadU(kFloats, parts + i));
      auto counts = is_present(twice_hann);
      if (floats - i < kLanes) counts = hn::And(counts, hn::FirstN(kFloats, floats - i));
      powers = hn::Add(powers, hn::IfThenElseZero(counts, hn::Mul(twice_hann, twice_hann)));
      counted += hn::CountTrue(kFloats, counts);
    }
    sums.powers[run.part] += sum_of_lanes(powers) / 4;
    sums.bins[run.part] += counted / 2;
  }
  return sums;
}

/// Each part's gain at its start, and the logarithm of what that has grown by at its end.
struct Ramps {
  static constexpr std::size_t kParts = kMaxSegments + 16;

  HWY_ALIGN std::array<float, kParts> gains;
  HWY_ALIGN std::array<float, kParts> growths;
};

inline Ramps make_ramps(std::span<const float> bandpass, float scale) {
  std::array<float, Ramps::kParts + 1> levels;
  levels.front() = bandpass.front();
  std::fill(std::ranges::copy(bandpass, levels.begin() + 1).out, levels.end(), bandpass.back());
  Ramps ramps;
  for (std::size_t part = 0; part <= bandpass.size(); part += kLanes) {
    const Vector level = hn::LoadU(kFloats, &levels[part]);
    const Vector fall = hn::Div(level, hn::LoadU(kFloats, &levels[part + 1]));
    hn::Store(hn::Div(hn::Set(kFloats, scale), hn::Sqrt(level)), kFloats, &ramps.gains[part]);
    hn::Store(hn::Mul(hn::Set(kFloats, 0.5F), hn::Log(kFloats, fall)), kFloats, &ramps.growths[part]);
  }
  ramps.gains[BinRun::kMasked] = ramps.growths[BinRun::kMasked] = 0;
  return ramps;
}

/// Each run overwrites what the one before it wrote past its end.
inline void flatten(const Iq* spectrum, std::span<const BinRun> runs, std::span<const float> bandpass, float scale,
                    Iq* flat) {
  // The gain is stepped from vector to vector, and made afresh this often so that rounding cannot build up.
  constexpr std::uint32_t kBatch = 16 * kLanes;
  const Ramps ramps = make_ramps(bandpass, scale);
  for (const BinRun& run : runs) {
    const Vector growth = hn::Set(kFloats, ramps.growths[run.part]);
    const Vector bin_share = hn::Set(kFloats, run.bin_share);
    const Vector step = hn::Exp(kFloats, hn::Mul(growth, hn::Set(kFloats, run.bin_share * kLanes)));
    for (std::uint32_t first = 0; first < run.count; first += kBatch) {
      const Vector bins = hn::Add(hn::Iota(kFloats, 0), hn::Set(kFloats, first));
      const Vector way = hn::MulAdd(bins, bin_share, hn::Set(kFloats, run.before));
      Vector gain = hn::Mul(hn::Set(kFloats, ramps.gains[run.part]), hn::Exp(kFloats, hn::Mul(growth, way)));
      for (std::uint32_t k = run.first + first; k < run.first + std::min(first + kBatch, run.count); k += kLanes) {
        const Complex x = load_interleaved(spectrum + k);
        const auto valid = is_present(x.re);
        store_interleaved(
            {hn::IfThenElseZero(valid, hn::Mul(x.re, gain)), hn::IfThenElseZero(valid, hn::Mul(x.im, gain))}, flat + k);
        gain = hn::Mul(gain, step);
      }
    }
  }
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
