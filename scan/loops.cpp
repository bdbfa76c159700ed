#include "scan/loops.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"

// The targets of kernels/simd/kernels.cpp.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/butterflies-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace dechirp::scan::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace vectors = simd::HWY_NAMESPACE;
using vectors::kFloats;
using vectors::kLanes;

constexpr hn::CappedTag<Level, kLevelLanes> kLevels;

std::complex<double> unwound(double turns) {
  return std::polar(1.0, -2 * std::numbers::pi * (turns - std::round(turns)));
}

vectors::Complex first_phasors(Oscillator oscillator) {
  std::array<Iq, kLanes> phasors;
  std::complex<double> phasor = unwound(oscillator.turns);
  std::complex<double> step = unwound(oscillator.frequency + oscillator.rate / 2);
  const std::complex<double> bend = oscillator.rate == 0 ? 1 : unwound(oscillator.rate);
  for (Iq& each : phasors) {
    each = Iq(phasor);
    phasor = dechirp::times(phasor, step);
    step = dechirp::times(step, bend);
  }
  return vectors::load_interleaved(phasors.data());
}

void mix_run(std::span<const Iq> in, Oscillator oscillator, Iq* out) {
  vectors::Complex phasor = first_phasors(oscillator);
  vectors::Complex step =
      first_phasors({kLanes * (oscillator.frequency + kLanes * oscillator.rate / 2), kLanes * oscillator.rate});
  const Iq turn(unwound(oscillator.rate * kLanes * kLanes));
  const vectors::Complex bend{hn::Set(kFloats, turn.real()), hn::Set(kFloats, turn.imag())};
  std::size_t n = 0;
  for (; n + kLanes <= in.size(); n += kLanes) {
    vectors::store_interleaved(vectors::times(vectors::load_interleaved(&in[n]), phasor), out + n);
    phasor = vectors::times(phasor, step);
    step = vectors::times(step, bend);
  }
  std::array<Iq, kLanes> last;
  vectors::store_interleaved(phasor, last.data());
  for (std::size_t lane = 0; n + lane < in.size(); ++lane) out[n + lane] = dechirp::times(in[n + lane], last[lane]);
}

/// The recurrence's error grows with the square of its steps, so it starts afresh before that reaches -60 dB.
void mix_samples(std::span<const Iq> in, Oscillator oscillator, Iq* out) {
  constexpr std::size_t kRun = 128 * kLanes;
  for (std::size_t first = 0; first < in.size(); first += kRun) {
    mix_run(in.subspan(first, std::min(kRun, in.size() - first)), oscillator.after(first), out + first);
  }
}

/// A float's bits are its logarithm, joined by straight lines between the powers of two.
void compress_powers(std::span<const float> powers, float knee, Level most, Level* levels) {
  constexpr int kDroppedBits = 17;
  static_assert(kLevelsToKnee << kDroppedBits == 1 << 23);
  const hn::RebindToSigned<vectors::Floats> bits;
  const hn::Rebind<Level, vectors::Floats> narrow;
  const auto one = hn::Set(kFloats, 1);
  const auto zero_level = hn::Sub(hn::BitCast(bits, one), hn::Set(bits, 1 << (kDroppedBits - 1)));
  for (std::size_t i = 0; i < powers.size(); i += kLanes) {
    const auto value = hn::MulAdd(hn::Load(kFloats, &powers[i]), hn::Set(kFloats, 1 / knee), one);
    const auto level = hn::ShiftRight<kDroppedBits>(hn::Sub(hn::BitCast(bits, value), zero_level));
    hn::StoreU(hn::DemoteTo(narrow, hn::Min(level, hn::Set(bits, most))), narrow, levels + i);
  }
}

/// In half bins, for the part `part` of `parts` that together take up `share` of a frame.
std::ptrdiff_t shift_of(double slope, std::size_t part, std::size_t parts, double share) {
  return std::lround(2 * slope * share * (part + 0.5 - parts / 2.0) / parts);
}

HWY_INLINE auto sum_of_four(const Level* a, const Level* b, const Level* c, const Level* d) {
  return hn::Add(hn::Add(hn::LoadU(kLevels, a), hn::LoadU(kLevels, b)),
                 hn::Add(hn::LoadU(kLevels, c), hn::LoadU(kLevels, d)));
}

template <std::size_t kPieces>
void sum_lines_of(const LineTile& tile, std::span<BrightLine> frames) {
  std::array<std::ptrdiff_t, kPieces> pieces;
  for (std::size_t i = 0; i < kPieces; ++i) {
    pieces[i] = static_cast<std::ptrdiff_t>(i * tile.stride) + shift_of(tile.slope, i, kPieces, 1.0 / kFrameGroups);
  }
  const auto drift_of = [&](std::size_t line) { return tile.slope + (line + 0.5 - kSharedLines / 2.0); };
  const std::ptrdiff_t reach = 3 * std::abs(tile.slope) / 4 + 2;
  std::array<std::array<std::ptrdiff_t, kFrameGroups>, kSharedLines> shifts;
  for (std::size_t line = 0; line < kSharedLines; ++line) {
    for (std::size_t i = 0; i < kFrameGroups; ++i)
      shifts[line][i] = reach + shift_of(drift_of(line), i, kFrameGroups, 1);
  }
  const std::size_t lanes = hn::Lanes(kLevels);
  const std::size_t width = tile.width;
  const std::size_t padded = (width + 2 * reach + kLevelLanes - 1) / kLevelLanes * kLevelLanes;
  std::array<Level*, kFrameGroups> groups;
  for (std::size_t i = 0; i < kFrameGroups; ++i) groups[i] = tile.scratch + i * padded;

  for (std::size_t group = 0; group < frames.size() + kFrameGroups - 1; ++group) {
    groups = {groups[1], groups[2], groups[3], groups[0]};
    const Level* rows = tile.rows + group * kPieces * tile.stride - reach;
    for (std::size_t i = 0; i < padded; i += lanes) {
      auto sum = hn::LoadU(kLevels, rows + pieces[0] + i);
      DECHIRP_UNROLL for (std::size_t piece = 1; piece < kPieces; ++piece) {
        sum = hn::Add(sum, hn::LoadU(kLevels, rows + pieces[piece] + i));
      }
      hn::Store(sum, kLevels, groups[3] + i);
    }
    if (group + 1 < kFrameGroups) continue;
    BrightLine& brightest = frames[group + 1 - kFrameGroups];
    for (std::size_t line = 0; line < kSharedLines; ++line) {
      const Level* a = groups[0] + shifts[line][0];
      const Level* b = groups[1] + shifts[line][1];
      const Level* c = groups[2] + shifts[line][2];
      const Level* d = groups[3] + shifts[line][3];
      auto most = hn::Zero(kLevels);
      for (std::size_t i = 0; i < width; i += lanes) most = hn::Max(most, sum_of_four(a + i, b + i, c + i, d + i));
      if (hn::AllFalse(kLevels, hn::Gt(most, hn::Set(kLevels, brightest.sum)))) continue;
      most = hn::MaxOfLanes(kLevels, most);
      for (std::size_t i = 0;; i += lanes) {
        const auto lane = hn::FindFirstTrue(kLevels, hn::Eq(most, sum_of_four(a + i, b + i, c + i, d + i)));
        if (lane < 0) continue;
        brightest = {hn::GetLane(most), static_cast<std::int32_t>(i + lane), static_cast<float>(drift_of(line))};
        break;
      }
    }
  }
}

void sum_tile(const LineTile& tile, std::span<BrightLine> frames) {
  switch (tile.group_pieces) {
    case 2:
      return sum_lines_of<2>(tile, frames);
    case 4:
      return sum_lines_of<4>(tile, frames);
    case 8:
      return sum_lines_of<8>(tile, frames);
    default:
      return sum_lines_of<16>(tile, frames);
  }
}

}  // namespace dechirp::scan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dechirp::scan {

HWY_EXPORT(mix_samples);
HWY_EXPORT(compress_powers);
HWY_EXPORT(sum_tile);

void mix(std::span<const Iq> in, Oscillator oscillator, Iq* out) {
  HWY_DYNAMIC_DISPATCH(mix_samples)(in, oscillator, out);
}

void compress(std::span<const float> powers, float knee, Level most, Level* levels) {
  HWY_DYNAMIC_DISPATCH(compress_powers)(powers, knee, most, levels);
}

void sum_lines(const LineTile& tile, std::span<BrightLine> frames) { HWY_DYNAMIC_DISPATCH(sum_tile)(tile, frames); }

}  // namespace dechirp::scan
#endif
