#include "kernels/simd/fold_loops.hpp"

#include <algorithm>
#include <string_view>

#include "kernels/operations/chirp_fold.hpp"
#include "kernels/simd/row_transform.hpp"

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/fold_loops.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE::folding {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kGroup = ChirpFold::kGroupBins;
using Powers = hn::CappedTag<float, 16>;
using Words = hn::RebindToSigned<Powers>;

/// As `geometric_mean`, of a group.
HWY_INLINE float group_level(const float* powers) {
  auto bits = hn::Zero(Words());
  for (std::size_t i = 0; i < kGroup; i += hn::Lanes(Powers()))
    bits =
        hn::Add(bits, hn::ShiftRight<std::countr_zero(kGroup)>(hn::BitCast(Words(), hn::Load(Powers(), powers + i))));
  return std::bit_cast<float>(hn::GetLane(hn::SumOfLanes(Words(), bits)));
}

void make_cells(const ChirpFold& chain, std::span<const float> powers, std::uint8_t* cells) {
  const hn::Rebind<std::uint8_t, Powers> bytes;
  const auto largest = hn::Set(Powers(), ChirpFold::kLargestCell);
  const float cell_gain = chain.cell_gain();
  float before = group_level(&powers[powers.size() - kGroup]);
  float own = group_level(powers.data());
  for (std::size_t first = 0; first < powers.size(); first += kGroup) {
    const float after = group_level(&powers[(first + kGroup) & (powers.size() - 1)]);
    const float level = std::max({before, own, after});
    before = own;
    own = after;
    if (level < ChirpFold::kSilence) {
      std::fill_n(cells + first, kGroup, chain.silent_cell);
      continue;
    }
    const auto gain = hn::Set(Powers(), cell_gain / level);
    for (std::size_t bin = first; bin < first + kGroup; bin += hn::Lanes(Powers())) {
      const auto steps = hn::ConvertTo(Words(), hn::Min(hn::Mul(hn::Load(Powers(), &powers[bin]), gain), largest));
      hn::StoreU(hn::DemoteTo(bytes, steps), bytes, cells + bin);
    }
  }
}

/// A piece's sum fits a byte. The pieces are added in words, which each take two of those: one sum is of the whole
/// words and the other of their upper bytes, which leaves the sum of the lower bytes as a difference.
std::uint32_t next_group(std::span<const FoldPiece> pieces, std::uint32_t bin, std::uint32_t length,
                         std::uint16_t least, std::uint16_t* sums) {
  static_assert(Fold::kChirps * ChirpFold::kLargestCell < 256 && std::endian::native == std::endian::little);
  const hn::CappedTag<std::uint16_t, kGroup / 2> pairs;
  const auto under = hn::Set(pairs, least - 1);
  for (; bin < length; bin += kGroup) {
    bool reaches = false;
    for (std::uint32_t part = 0; part < kGroup; part += 2 * hn::Lanes(pairs)) {
      auto whole = hn::Zero(pairs);
      auto odd = hn::Zero(pairs);
      for (const FoldPiece& piece : pieces) {
        const std::uint32_t at = (bin + part + piece.offset) & (length - 1);
        const std::uint32_t ahead = (at + 4 * kGroup) & (length - 1);
        auto sum = hn::Zero(pairs);
        _Pragma("GCC unroll 8") for (const std::uint8_t* row : piece.rows) {
          // There are too many rows for the processor to fetch ahead by itself.
          hwy::Prefetch(row + ahead);
          sum = hn::Add(sum, hn::LoadU(pairs, reinterpret_cast<const std::uint16_t*>(row + at)));
        }
        whole = hn::Add(whole, sum);
        odd = hn::Add(odd, hn::ShiftRight<8>(sum));
      }
      const auto even = hn::Sub(whole, hn::ShiftLeft<8>(odd));
      hn::StoreInterleaved2(even, odd, pairs, sums + part);
      reaches |= !hn::AllFalse(pairs, hn::Gt(hn::Max(even, odd), under));
    }
    if (reaches) break;
  }
  return bin;
}

}  // namespace dechirp::simd::HWY_NAMESPACE::folding

namespace dechirp::simd::HWY_NAMESPACE {

void set_fold_loops(FoldLoops& loops) {
  loops.make_cells = folding::make_cells;
  loops.next_group = folding::next_group;
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dechirp::simd {
namespace {

class FusedWindowTransform final : public WindowTransform {
 public:
  FusedWindowTransform(const Kernels& kernels, const ChirpRate& rate)
      : length_(rate.length), transform_(RowTransform::make(kernels, rate.length, Direction::forward)) {
    const std::vector<Iq> factor = rate.factor();
    AlignedVector<Iq> natural(length_);
    std::ranges::copy(factor, natural.begin());
    for (AlignedVector<Iq>& arranged : factors_) {
      arranged.resize(length_);
      transform_->arrange(natural.data(), as_floats(arranged.data()));
      for (Iq& value : natural) value = std::conj(value);
    }
  }

  [[nodiscard]] std::size_t scratch_points() const override { return length_ + transform_->tile_points(); }

  void powers(const Iq* padded, Iq* scratch, float* rising, float* falling) const override {
    Iq* tile = scratch + length_;
    transform_->arrange(padded, as_floats(scratch));
    for (const bool falls : {false, true}) {
      transform_->run({.signal = as_floats(scratch), .factor = as_floats(factors_[falls ? 1 : 0].data())}, tile);
      transform_->write_row(tile, RowUse::store, falls ? falling : rising);
    }
  }

 private:
  std::size_t length_;
  std::unique_ptr<RowTransform> transform_;
  std::array<AlignedVector<Iq>, 2> factors_;
};

}  // namespace

FoldLoops fold_loops(const Kernels& kernels) {
  const std::pair<std::int64_t, void (*)(FoldLoops&)> compiled[] = {{HWY_AVX3, HWY_CHOOSE_AVX3(set_fold_loops)},
                                                                    {HWY_AVX2, HWY_CHOOSE_AVX2(set_fold_loops)},
                                                                    {HWY_SSE4, HWY_CHOOSE_SSE4(set_fold_loops)},
                                                                    {HWY_NEON, HWY_CHOOSE_NEON(set_fold_loops)}};
  FoldLoops loops = plain_fold_loops();
  loops.make_transform = [&kernels](const ChirpRate& rate) {
    return std::make_unique<FusedWindowTransform>(kernels, rate);
  };
  for (const auto& [target, set_loops] : compiled) {
    if (set_loops != nullptr && std::string_view(hwy::TargetName(target)) == kernels.target) set_loops(loops);
  }
  return loops;
}

}  // namespace dechirp::simd
#endif
