// Included once for each instruction set, by kernels.cpp.
#if defined(DECHIRP_SIMD_CHANNELS) == defined(HWY_TARGET_TOGGLE)
#ifdef DECHIRP_SIMD_CHANNELS
#undef DECHIRP_SIMD_CHANNELS
#else
#define DECHIRP_SIMD_CHANNELS
#endif

#include <array>

#include "kernels/host/channeliser.hpp"
#include "kernels/simd/butterflies-inl.hpp"

// The inner loop of kernels/host/channeliser.hpp.
HWY_BEFORE_NAMESPACE();
namespace dechirp::simd::HWY_NAMESPACE {

inline void filter_tile(const float* blocks, std::span<const float> taps, std::size_t count, float* powers) {
  constexpr std::size_t kRun = kBranchTapGroup;
  for (std::size_t first = 0; first < count; first += kRun) {
    for (std::size_t lane = 0; lane < kTileChannels; lane += kLanes) {
      std::array<Vector, kRun> real;
      std::array<Vector, kRun> imag;
      DECHIRP_UNROLL for (std::size_t i = 0; i < kRun; ++i) real[i] = imag[i] = hn::Zero(kFloats);
      for (std::size_t j = lane; j < taps.size(); j += kTileFloats) {
        const Vector tap_real = hn::LoadU(kFloats, &taps[j]);
        const Vector tap_imag = hn::LoadU(kFloats, &taps[j + kTileChannels]);
        DECHIRP_UNROLL for (std::size_t i = 0; i < kRun; ++i) {
          const float* block = blocks + (first + i) * kTileFloats + j;
          const Vector x = hn::LoadU(kFloats, block);
          const Vector y = hn::LoadU(kFloats, block + kTileChannels);
          real[i] = hn::NegMulAdd(tap_imag, y, hn::MulAdd(tap_real, x, real[i]));
          imag[i] = hn::MulAdd(tap_imag, x, hn::MulAdd(tap_real, y, imag[i]));
        }
      }
      DECHIRP_UNROLL for (std::size_t i = 0; i < kRun; ++i) {
        float* to = powers + (first + i) * kTileChannels + lane;
        hn::StoreU(hn::MulAdd(real[i], real[i], hn::MulAdd(imag[i], imag[i], hn::LoadU(kFloats, to))), kFloats, to);
      }
    }
  }
}

}  // namespace dechirp::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
